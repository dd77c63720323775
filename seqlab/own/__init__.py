"""Users' own cells, PyTorch modules and tasks."""
