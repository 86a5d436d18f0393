"""One package for each model: its layers, loss and decoding. No file or console I/O."""
