"""What all estimators share: domains, validation, labels, prediction and progress."""
