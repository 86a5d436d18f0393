"""Measurements of speed and quality. The only place where PyTorch appears."""
