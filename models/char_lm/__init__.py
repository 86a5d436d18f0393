"""The character language model of paper 2, and diagnosis by its likelihood."""
