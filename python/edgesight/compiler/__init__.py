"""Turns an ONNX file and its manifest into a bundle."""
