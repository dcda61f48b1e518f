"""The model file: its fields, how it is read and written, and its earlier versions."""
