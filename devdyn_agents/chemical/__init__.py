"""The chemical-guided growth network (Balaam 2006, section 6.2.2)."""
