"""Statistics as pure functions over arrays. NaN stands for an undefined value."""
