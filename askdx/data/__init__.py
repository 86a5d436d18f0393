"""Where cases come from: files, public datasets and the simulator."""
