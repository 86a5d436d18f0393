"""Trains a model of any task: resuming, hardware, callbacks and the model directory."""
