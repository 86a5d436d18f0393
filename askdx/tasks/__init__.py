"""One package for each task, the registry that lists them, and the code that they share."""
