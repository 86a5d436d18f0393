"""Joint training of inquiry and diagnosis, and the question policies (paper 1, §V.F)."""
