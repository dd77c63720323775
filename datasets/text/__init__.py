"""What the jobs on text share: tokens, bags of words, and splits."""
