"""The middle of a model, which carries information from one step to another."""
