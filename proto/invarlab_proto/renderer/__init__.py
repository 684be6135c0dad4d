"""The renderer contract."""
