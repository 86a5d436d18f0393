import numpy as np


def read_points(path):
    """Return the coordinates (rows, 2) and the integer labels (rows) of a CSV file."""
    table = np.loadtxt(path, delimiter=",")
    return table[:, :2], table[:, 2].astype(int)
