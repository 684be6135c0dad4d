"""What users write, as validated models."""
