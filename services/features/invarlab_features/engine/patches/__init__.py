"""Probing that computes only the window of each layer that a probe can change."""
