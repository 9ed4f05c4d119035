"""Studies: conditions times seeds, on this machine or a cluster."""
