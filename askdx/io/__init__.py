"""Output: atomic file writes, the model directory's format, the console and plots."""
