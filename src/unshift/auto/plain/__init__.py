"""The learner that does not adapt: a linear model and trees, or the user's own classifier."""
