"""What is made from a cell's equations and a model's weights: PyTorch code, ONNX, printed equations and a diagram."""
