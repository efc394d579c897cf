"""Running a finished model on image files, in PyTorch or ONNX Runtime."""
