"""What models are made of besides a body: input encodings, dense layers, norms, dropout and heads."""
