"""The guided exercises of `steepest learn`."""
