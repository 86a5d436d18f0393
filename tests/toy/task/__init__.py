"""The counterpart of a package in askdx/tasks/."""
