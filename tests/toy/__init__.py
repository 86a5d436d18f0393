"""A minimal task that askdx does not know: a linear classifier of points in a CSV file."""
