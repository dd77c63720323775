"""Whole models: input encoding → body → head, and the encoder-decoder."""
