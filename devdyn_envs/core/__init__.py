"""The task base class, its specs and checks, and the Gymnasium envs that run a task."""
