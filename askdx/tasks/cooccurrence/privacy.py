"""Decides which phrases of the training texts a model may store as text."""

from collections import defaultdict
from collections.abc import Iterable

from askdx.data.names import key_of

MIN_DISTINCT_TEXTS = 3


def find_common_phrases(texts: Iterable[str], phrases_by_text: Iterable[list[str]]) -> set[str]:
    """Return the `key_of` of each phrase that at least MIN_DISTINCT_TEXTS distinct texts have.

    Texts that differ only in letter case, spacing or punctuation are copies, and count once.
    """
    text_ids: dict[str, int] = {}
    text_ids_by_phrase = defaultdict[str, set[int]](set)
    for text, phrases in zip(texts, phrases_by_text, strict=True):
        text_id = text_ids.setdefault("".join(filter(str.isalnum, key_of(text))), len(text_ids))
        for phrase in phrases:
            if len(ids := text_ids_by_phrase[key_of(phrase)]) < MIN_DISTINCT_TEXTS:
                ids.add(text_id)
    return {key for key, ids in text_ids_by_phrase.items() if len(ids) >= MIN_DISTINCT_TEXTS}
