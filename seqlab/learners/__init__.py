"""Learners: what the training loop drives, whether a network or a model that is fitted by counting."""
