"""What the tasks that learn from cases share."""
