"""The pieces of an exported `model.py`. They are copied into it as text, and so import nothing but PyTorch."""
