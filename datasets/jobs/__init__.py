"""The tasks that a corpus or a user's file can be: one kind of job to a file."""
