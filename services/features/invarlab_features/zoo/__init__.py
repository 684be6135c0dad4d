"""Networks by name: their layers, preprocessing and weights."""
