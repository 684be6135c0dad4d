"""A study beside the claims of the paper that it repeats."""
