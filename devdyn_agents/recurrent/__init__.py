"""Recurrent networks with fixed, plastic or prunable synapses (Balaam 2006, chapter 8)."""
