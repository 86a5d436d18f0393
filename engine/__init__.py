"""The neural network engine: layers, backends, the trainer and the gradient checker."""
