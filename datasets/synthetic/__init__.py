"""Generated tasks, one to a file."""
