"""Holds only `pathfinder`."""
