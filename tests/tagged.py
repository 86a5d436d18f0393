"""A small made-up corpus in which a term's type depends on its words."""

import numpy as np

from tests.helpers import write_cases

TERMS = {"symptom": ["fever", "sore throat", "dry cough", "rash"], "drug": ["aspirin", "vitamin d"]}
FILLERS = ["i", "have", "took", "some", "since", "monday", "and", ","]
SMALL = "--vector-size=6", "--recurrent-size=8", "--backend=numpy", "--encoding=utf-8"


def write_sentences(path, count, seed=0, terms=TERMS):
    rng, sentences = np.random.default_rng(seed), []
    for _ in range(count):
        tokens, tags = [], []
        for kind in rng.choice(list(terms), rng.integers(1, 3)):
            before, term = rng.choice(FILLERS, rng.integers(3)), rng.choice(terms[kind]).split()
            tokens += [*before, *term]
            tags += ["O"] * len(before) + [f"B-{kind}"] + [f"I-{kind}"] * (len(term) - 1)
        sentences.append({"tokens": [*tokens, "."], "tags": [*tags, "O"]})
    return write_cases(path, sentences)
