"""The counterpart of a package in models/."""
