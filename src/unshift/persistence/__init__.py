"""Saving and loading fitted models, without pickle."""
