"""Array files, each opened as named variables within the limits."""
