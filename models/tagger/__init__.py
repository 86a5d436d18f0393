"""The term tagger of paper 2."""
