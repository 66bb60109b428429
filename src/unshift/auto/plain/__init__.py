"""The source-only model, which does not adapt. Names in the code call it "plain"."""
