"""Reads ONNX files into the graph of `ir`."""
