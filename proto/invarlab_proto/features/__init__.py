"""The features contract."""
