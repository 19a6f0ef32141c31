"""Parameters, multiply-adds and FLOPs of an ONNX graph."""
