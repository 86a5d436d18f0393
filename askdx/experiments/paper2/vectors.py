"""Word2vec of a corpus, in the tagger's own tokens, as a file for `--vectors`."""

from collections import Counter
from pathlib import Path

import numpy as np

from askdx.data.documents import find_documents
from askdx.data.tokenizer import tokenise
from askdx.io.atomic import write
from askdx.models.common.word2vec import word2vec
from askdx.models.tagger.settings import PAPER
from askdx.models.tagger.vocabulary import word_of
from askdx.tasks.tagger.initialization import RECIPE

LEAST_COUNT = 2


def write_vectors(data: str, epochs: int, path: Path) -> None:
    posts = find_documents(data, None)["train"].posts()
    lines = (line for post in posts for line in post.splitlines())
    texts = [[word_of(line[start:end]) for start, end, _ in tokenise(line)] for line in lines]
    found = Counter(word for words in texts for word in words if len(word.split()) == 1)
    counts = {word: count for word, count in found.most_common() if count >= LEAST_COUNT}
    ids, size = {word: number for number, word in enumerate(counts)}, PAPER["vector_size"]
    known = [[ids[word] for word in words if word in ids] for words in texts]
    vectors = word2vec(known, np.array([*counts.values()]), size, 0, **RECIPE | {"epochs": epochs})
    rows = (" ".join([w, *map("{:.5f}".format, v)]) for w, v in zip(ids, vectors, strict=True))
    write(path, "\n".join([f"{len(ids)} {size}", *rows, ""]).encode())
