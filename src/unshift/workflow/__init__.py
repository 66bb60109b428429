"""From files to a task, and from a model to output files: what the commands do."""
