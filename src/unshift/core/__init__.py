"""Pure functions on NumPy arrays and PyTorch tensors. Samples are rows."""
