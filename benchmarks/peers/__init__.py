"""Third-party implementations to compare with. Each runs in a separate virtual environment."""
