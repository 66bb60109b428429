"""Users' files: tables, matrices, images and saved models."""
