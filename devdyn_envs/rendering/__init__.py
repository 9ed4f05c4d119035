"""Task rendering. Only ``scene`` is imported before the first ``render()``."""
