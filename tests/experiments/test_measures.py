"""The experiments' own arithmetic, on cases small enough to work out by hand."""

import numpy as np
import pytest

from askdx.experiments.paper1.config import GRID
from askdx.experiments.paper1.metrics import EchoingFrequency
from askdx.experiments.paper1.report import factor_ratios
from askdx.experiments.paper2.ranking import Ranks
from askdx.experiments.paper2.vignettes import read_vignettes
from askdx.experiments.statistics import difference, figure, mean, over_seeds
from askdx.models.common.cases import YES, Cases, Mentions
from askdx.models.common.counts import Counts


def test_a_share_has_the_binomial_interval():
    value, low, high = mean([1] * 100 + [0] * 300)
    margin = 1.96 * (0.25 * 0.75 / 400) ** 0.5
    assert (value, low, high) == pytest.approx((0.25, 0.25 - margin, 0.25 + margin), abs=0.004)


def test_a_difference_is_paired_by_case():
    values = np.arange(50.0)
    assert difference(values + 2, values) == pytest.approx((2, 2, 2))


def test_figures():
    assert over_seeds([0.1, 0.2, 0.3]) == ".200 ± .100" and over_seeds([10.04], 1) == "10.0"
    assert [figure(n, 2, "+") for n in (-0.001, -0.5, 0.999, np.nan)] == [
        "+.00",
        "-.50",
        "+1.00",
        "-",
    ]


def test_each_factor_of_table_1_is_told_apart():
    costs = {"vector_size": {200: 2}, "batch_size": {800: 3}, "learning_rate": {0.0005: 5}}
    rnn = [np.prod([costs[name].get(row[name], 1) for name in costs]) for row in GRID]
    ratios = factor_ratios(np.array([rnn, np.multiply(rnn, 7)]))
    expected = {"cell": 7, "vector_size": 2, "batch_size": 3, "learning_rate": 5, "decay": 1}
    assert {name: some.tolist() for name, some in ratios.items()} == {
        name: [ratio] * 16 for name, ratio in expected.items()
    }


def test_fair_counting_repeats_only_what_doctors_repeat():
    def mentions(*lists):
        return Mentions.of([dict.fromkeys(ids, YES) for ids in lists])

    given, asked = mentions([1], [1], [2], [2]), mentions([1, 3], [1], [3], [3])
    cases = Cases.of(np.zeros(4, int), given).with_mentions(given, asked)
    baseline = EchoingFrequency(Counts.of(cases.with_echoes(), 1, 4), False, Counts.of(cases, 1, 4))
    assert baseline.questions(cases, 1)[:, 0].tolist() == [1, 1, 3, 3]


def test_ties_count_as_a_random_order_would():
    ranks = Ranks.of(np.array([[3, 2, 1, 0], [5, 0, 0, 0], [0, 0, 0, 0]]), np.array([1, 2, 3]))
    assert ranks.places().tolist() == [2, 3, 2.5]
    assert ranks.hits(1).tolist() == [0, 0, 0.25]
    assert ranks.hits(2).tolist() == pytest.approx([1, 1 / 3, 0.5])


def test_only_a_ranking_that_reads_the_text_beats_the_shuffles():
    truth = np.array([0, 0, 0, 0, 1, 2, 3, 4])
    assert Ranks.of(np.eye(5)[truth], truth).p_value() < 0.005
    assert Ranks.of(np.tile([4, 3, 2, 1, 0], (8, 1)), truth).p_value() == 1


def test_a_vignette_is_named_as_a_forum_would(tmp_path):
    (path := tmp_path / "vignettes.tsv").write_text(
        "Correct Diagnosis\tCorrect Triage\tCurrent Problem\tAdditional Details\n"
        "Gout exacerbation\tEmergent\tA hot toe\tSince noon.\n"
        "Acute otitis\t1 day\tEar ache.\tA boy\n"
    )
    assert [(v.diagnosis, v.text, v.urgent) for v in read_vignettes(str(path))] == [
        ("gout", "A hot toe. Since noon.", True),
        ("otitis", "Ear ache. A boy.", False),
    ]
