"""The renderer: it imports meshes and makes stimulus sets."""
