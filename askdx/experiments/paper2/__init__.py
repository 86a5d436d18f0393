"""Tarasov et al.: terms, and diagnosis without labels, from a character language model."""
