"""Readers of tagged sentences: CoNLL, JSON Lines and brat."""
