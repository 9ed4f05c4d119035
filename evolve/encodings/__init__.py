"""Encodings of genotypes that vary in length (Jakobi 1996)."""
