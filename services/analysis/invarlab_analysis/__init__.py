"""The analysis workers: they plan studies and run their steps."""
