"""The unit study on recorded neurons."""
