"""The co-occurrence base of paper 2."""
