"""Digests of code and of the values that it reads, for the compile cache and for run identity."""
