from collections import Counter

import numpy as np
import pytest

from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import KINDS, Counts


@pytest.mark.parametrize(("disease_count", "entity_count"), [(3, 9), (20_000, 200_000)])
def test_tallies_match_counting_in_python(disease_count, entity_count):
    """The larger vocabulary has keys beyond 32 bits."""
    rng = np.random.default_rng(0)

    def draw_answers():
        symptoms = entity_count - 1 - rng.choice(6, rng.integers(4), replace=False)
        return {int(symptom): int(rng.integers(3)) for symptom in symptoms}

    diseases = (disease_count - 1 - rng.integers(3, size=200)).tolist()
    given, asked = [draw_answers() for _ in diseases], [draw_answers() for _ in diseases]
    cases = Cases.of(np.array(diseases, np.int32), Mentions.none(len(diseases)))
    cases = cases.with_mentions(Mentions.of(given), Mentions.of(asked))
    expected = {"given": Counter(), "response": Counter(), "answers": Counter()}
    for disease, case_given, case_asked in zip(diseases, given, asked, strict=True):
        response = {key: answer for key, answer in case_asked.items() if key not in case_given}
        for name, first_kind, answers in (("given", 0, case_given), ("response", 3, response)):
            for symptom, answer in answers.items():
                expected[name][disease * entity_count + symptom] += 1
                row = symptom * KINDS + first_kind + answer
                expected["answers"][row * disease_count + disease] += 1

    first, second = cases.take(np.arange(150)), cases.take(np.arange(150, 200))
    counts = Counts.of(first, disease_count, entity_count, second)
    for name, counter in expected.items():
        tally = getattr(counts, name)
        assert tally.dtype == np.int64
        assert list(map(tuple, tally.T.tolist())) == sorted(counter.items())
