"""What a fit leaves: frozen dataclasses of arrays, which predict without scikit-learn.

Their names and fields are the saved format, so changing one needs a migration in `persistence`.
"""
