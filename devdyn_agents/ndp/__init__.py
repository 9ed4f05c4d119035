"""A lifelong neural developmental program (after Plantec et al. 2024)."""
