"""Compiler back ends, one subpackage for each device. No other DevDyn package imports Numba."""
