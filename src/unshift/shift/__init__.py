"""Measures of how two domains differ that need no fitted model."""
