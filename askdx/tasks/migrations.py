"""Converts the content of older model files and checkpoints to the current format, in memory."""

from askdx.data.cases.hashing import compute_dataset_checksum
from askdx.io.serialization import FORMAT_VERSION, Saved
from askdx.models.common.hashing import hash_texts
from askdx.models.tagger.vocabulary import has_hyphenated_word


def _migrate_from_v1(saved: Saved) -> Saved:
    """Replace the stored words by their hashes, and the cases' hashes by one checksum."""
    vocabulary, arrays = dict(saved.header["vocabulary"]), dict(saved.arrays)
    if saved.header["settings"]["task"] == "tagger":
        vocabulary["hyphenated"] = has_hyphenated_word(vocabulary["words"])
        arrays["ngram_hashes"] = hash_texts(vocabulary.pop("ngrams"))
    if "words" in vocabulary:
        arrays["word_hashes"] = hash_texts(vocabulary.pop("words"))
    if (digests := arrays.pop("digests", None)) is not None and digests.size:
        arrays["dataset_checksum"] = compute_dataset_checksum(digests)
    return Saved(saved.header | {"vocabulary": vocabulary}, arrays)


MIGRATIONS = {1: _migrate_from_v1}  # by the version that each reads


def migrate_model(saved: Saved) -> Saved:
    """Return one model in the current format. Its parts have versions of their own."""
    for version in range(saved.header["settings"]["format_version"], FORMAT_VERSION):
        saved = MIGRATIONS[version](saved)
    settings = saved.header["settings"] | {"format_version": FORMAT_VERSION}
    return Saved(saved.header | {"settings": settings}, saved.arrays)
