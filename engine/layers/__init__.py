"""One module per layer. Each forward pass returns its backward pass as a closure.

Symbols and equation numbers are those of Liu et al., "Augmented LSTM Framework to Construct Medical
Self-diagnosis Android". The paper's column vectors are rows here, so its W x is `x @ W.T`. `dx` is
∂C/∂x for the loss C, and `delta` is the gradient of a pre-activation.
"""
