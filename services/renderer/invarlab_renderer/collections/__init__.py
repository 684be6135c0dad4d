"""Importing meshes, and reading them back posed."""
