"""From the diagnosis terms in posts to diagnoses, which a table of codes makes ICD-10 codes."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import count
from pathlib import Path

from askdx.data.formats.csv_writer import csv_bytes
from askdx.data.icd_codes import code_of
from askdx.data.names import MAX_NAME_LENGTH, key_of
from askdx.io.atomic import write
from askdx.language.tokenizer import split
from askdx.log import logger
from askdx.tasks.cooccurrence.privacy import MIN_DISTINCT_TEXTS

_ASIDES = re.compile(r"\(.*?\)|\[.*?\]")


@lru_cache(maxsize=100_000)
def term_key(term: str) -> str:
    """Letter case, inflection, punctuation and word order do not tell terms apart."""
    stems = [stem for stem in split(term).stems if any(map(str.isalnum, stem))]
    # The Russian stemmer takes "гастрит" for a verb, and "гастрита" to "гастрит".
    return " ".join(sorted(re.sub("ит$", "", stem) for stem in stems))


class Coding:
    """With no `table` of codes and names, each term is its own diagnosis.

    A post's spelling of a term is kept only if its `key_of` is in `common_terms`. A rare term is
    named by `candidates` or `table`, and is otherwise left out.
    """

    def __init__(
        self,
        posts: Iterable[list[str]],
        table: list[tuple[str, str]],
        common_terms: Container[str] = (),
        candidates: Iterable[str] = (),
    ) -> None:
        self.mentions, spellings = Counter[str](), Counter[str]()
        for terms in posts:
            usable = [key_of(term) for term in terms if term_key(term)]
            usable = [term for term in usable if len(term) <= MAX_NAME_LENGTH]
            spellings.update(usable)
            self.mentions.update([*dict.fromkeys(map(term_key, usable))])
        self._spellings: dict[str, str] = {}
        common_spellings = [term for term, _ in spellings.most_common() if term in common_terms]
        for spelling in filter(term_key, [*common_spellings, *map(key_of, candidates)]):
            self._spellings.setdefault(term_key(spelling), spelling)
        # A whole name outranks one without its brackets, and a row that was added an earlier one.
        self._rows = {term_key(_ASIDES.sub(" ", name)): (code, name) for code, name in table[::-1]}
        self._rows |= {term_key(name): (code, name) for code, name in table}
        self._rows.pop("", None)
        self._codes = {key: code for key, (code, _) in self._rows.items()}

    def diagnosis(self, term: str) -> str | None:
        return (self._codes or self._spellings).get(term_key(term))

    def candidate(self, name: str) -> str:
        """A user's name or code for a diagnosis, as the base has it."""
        return self.diagnosis(name) or code_of(name) or name

    def write_terms(self, out: Path) -> None:
        """The named terms, those with no code first, so that the filled-in file is a table."""
        names = {key: name for key, (_, name) in self._rows.items()} | self._spellings
        rows = [
            (self._codes.get(key, ""), names[key], posts)
            for key, posts in self.mentions.most_common()
            if key in names
        ]
        content = csv_bytes(("code", "term", "posts"), sorted(rows, key=lambda row: bool(row[0])))
        # Another file of that name may hold hours of someone's work.
        paths = (out / f"terms{f'-{n}' * (n > 1)}.csv" for n in count(1))
        path = next(p for p in paths if not p.exists() or p.read_bytes() == content)
        write(path, content)
        unmatched = sum(not code for code, _, _ in rows)
        advice = f" Fill in codes in {path}, and pass it as --codes." * bool(unmatched)
        logger.info(f"{unmatched:,} of {len(rows):,} diagnosis terms have no ICD-10 code.{advice}")
        if rare_count := len(self.mentions) - len(rows):
            logger.info(
                f"Left out {rare_count:,} more, which are in under {MIN_DISTINCT_TEXTS} posts."
            )
