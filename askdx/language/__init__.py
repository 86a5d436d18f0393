"""From a patient's words to symptoms, and from symptoms to questions."""
