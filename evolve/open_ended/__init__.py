"""Open-ended evolution (Jakobi 1996): genotypes of any length, for grids and for robots."""
