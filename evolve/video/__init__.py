"""Recording an episode as a video, with a view of the controller's network."""
