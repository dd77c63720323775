"""Five models in straight NumPy, forward and backward. The lessons show them, and the tests hold the rest to them."""
