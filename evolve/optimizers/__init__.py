"""Optimisers: each asks for genotypes to be scored, and is told their fitness."""
