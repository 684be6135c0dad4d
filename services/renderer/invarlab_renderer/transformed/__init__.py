"""Sets in which each object, a mesh or an image, is shown at each level of a factor."""
