"""The default for a quantity."""
