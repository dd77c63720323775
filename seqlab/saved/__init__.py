"""Saved models: their file, and what can be done with one."""
