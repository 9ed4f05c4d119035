"""Tasks whose rules are drawn for each episode, and must be learned from feedback."""
