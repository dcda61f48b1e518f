"""steepest beside its peers. Run `python -m benchmarks --help` from the project folder."""
