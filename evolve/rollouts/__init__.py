"""Evaluating episodes: in one compiled loop, in batches on a vector env, or one at a time."""
