"""An object apart from its background: finding it in an image, drawing it and placing it."""
