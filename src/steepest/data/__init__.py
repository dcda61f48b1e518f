"""Rows in blocks, wherever they are kept: in memory, spilled to disk, or on a Dask cluster."""
