"""Writes a model as SQL or as ONNX, from the one expression that its terms and family give."""
