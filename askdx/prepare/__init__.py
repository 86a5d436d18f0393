"""From raw questions and answers to cases: paper 1's pipeline (§V.A)."""
