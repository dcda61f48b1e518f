"""The file front: read a table, encode it, fit it, and keep the model."""
