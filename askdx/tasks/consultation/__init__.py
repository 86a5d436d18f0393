"""The `consult` task: alternates diagnosis and inquiry over a dialogue."""
