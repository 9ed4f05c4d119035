"""The controller whose genome is a directed graph."""
