"""The symptom inquiry models of paper 1, §III, and their frequency baselines."""
