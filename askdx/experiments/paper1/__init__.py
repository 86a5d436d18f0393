"""Liu et al.: the augmented LSTM beside the augmented RNN and frequency statistics."""
