from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from askdx.engine.random import fold_in
from askdx.models.common.cases import NO, UNKNOWN, UNRECORDED, YES, Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.consultation.augmentation import Rehearsal
from askdx.models.consultation.policies import Separating, one_hypothesis
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.models.inquiry.frequency import Frequency

FEVER, COUGH, RASH, ITCH = 2, 3, 4, 5


def cases_of(*rows):
    diseases, given, asked = zip(*rows, strict=True)
    return Cases.of(np.array(diseases), Mentions.of(given), Mentions.of(asked))


def as_dicts(mentions):
    pairs = list(zip(mentions.ids.tolist(), mentions.answers.tolist(), strict=True))
    return [dict(pairs[a:b]) for a, b in zip(mentions.starts, mentions.starts[1:], strict=False)]


# Both diseases are always asked about a cough, which tells nothing. The rash tells them apart.
CASES = cases_of(
    *[(0, {FEVER: YES}, {COUGH: YES, RASH: YES})] * 80,
    *[(0, {FEVER: YES}, {COUGH: YES, ITCH: NO})] * 20,
    *[(1, {FEVER: YES}, {COUGH: YES, RASH: NO})] * 80,
    *[(1, {FEVER: YES}, {COUGH: YES, ITCH: NO})] * 20,
)
COUNTS = Counts.of(CASES, 2, 6)


def test_of_two_answers_the_later_yes_or_no_stands():
    ids, answers = np.array([4, 2, 4, 4, 4, 4]), np.array([YES, UNKNOWN, NO, UNKNOWN, UNKNOWN, YES])
    merged = Mentions(np.array([0, 4, 6]), ids, answers).merged()
    assert merged.ids.tolist() == [4, 2, 4]
    assert as_dicts(merged) == [{4: NO, 2: UNKNOWN}, {4: YES}]


def test_the_likelihoods_of_all_answers_sum_to_that_of_not_asking():
    replies = [(0, {}, {RASH: a, ITCH: b}) for a, b in product(range(3), repeat=2)]
    likelihoods = np.exp(Bayes(COUNTS).logits(cases_of((0, {}, {}), *replies)))
    np.testing.assert_allclose(likelihoods[1:].sum(axis=0), likelihoods[0], rtol=1e-5)


def test_a_no_counts_and_the_unsure_of_someone_who_also_says_no_hardly_does():
    counts = Counts.of(cases_of(*[(0, {}, {RASH: YES})] * 50, *[(1, {}, {FEVER: YES})] * 50), 2, 6)
    earlier = {COUGH: NO, ITCH: NO}
    z = Bayes(counts).logits(cases_of(*[(0, {}, earlier | {RASH: a}) for a in (YES, NO, UNKNOWN)]))
    yes, no, unsure = z[:, 0] - z[:, 1]
    assert yes > 2 and no < -2 and abs(unsure) < 0.3


@pytest.mark.parametrize("gain_weight, expected", [(0, COUGH), (2, RASH)])
def test_information_outweighs_habit(gain_weight, expected):
    policy = Separating(Frequency(COUNTS, fair=True), Bayes(COUNTS), gain_weight)
    choice = policy(cases_of((0, {FEVER: YES}, {})), np.array([[0.5, 0.5]]))
    assert choice.questions.tolist() == [expected]


def test_nothing_is_asked_once_everything_has_been():
    inquiry, p = Frequency(COUNTS, fair=True), np.array([[0.5, 0.5]] * 2)
    said = {COUGH: NO, RASH: UNKNOWN}
    so_far = cases_of((0, {FEVER: YES}, said | {ITCH: YES}), (0, {FEVER: YES}, said))
    for choice in (
        Separating(inquiry, Bayes(COUNTS), 1)(so_far, p),
        one_hypothesis(inquiry, so_far, p),
    ):
        assert choice.questions.tolist() == [-1, ITCH]


def test_a_rehearsal_answers_from_the_record_and_never_looks_at_the_disease():
    rehearsal, keys = Rehearsal(CASES, 6), fold_in(0, np.arange(len(CASES)))
    asked = rehearsal(CASES, keys).asked
    recorded = CASES.asked.answers_to(asked, UNRECORDED)
    assert (asked.answers == recorded)[recorded != UNRECORDED].all()
    assert set(asked.answers[recorded == UNRECORDED]) == {NO, UNKNOWN}
    assert FEVER not in asked.ids and len(asked.merged().ids) == len(asked.ids)
    assert as_dicts(rehearsal(replace(CASES, diseases=1 - CASES.diseases), keys).asked) == as_dicts(
        asked
    )
    assert as_dicts(rehearsal(CASES.take(np.array([7])), keys[7:8]).asked) == as_dicts(asked)[7:8]
