"""Converts models to .tflite files, for the LiteRT back end."""
