"""One run of evolution: its configuration, its loop and its files."""
