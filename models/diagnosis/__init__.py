"""The diagnosis ensemble: the CNN of paper 1, §II, bag encoders and naive Bayes."""
