"""The feature service: images in, responses out."""
