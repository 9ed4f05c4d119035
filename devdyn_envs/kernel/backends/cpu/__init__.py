"""The CPU back end: machine code for a block of robots in SIMD lanes."""
