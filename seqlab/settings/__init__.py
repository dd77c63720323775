"""A run's settings. They have three owners: the task, the architecture and the training."""
