"""The race against PyTorch and JAX."""
