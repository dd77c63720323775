"""Mixers: the part of a residual block through which one step hears of the others."""
