"""The benchmark suite: scoring a method, and the report of its scores."""
