"""One file for each way of storing X. Everything else reaches X through `base.Storage`."""
