from collections import Counter

import numpy as np

from askdx.data.cases import simulator
from tests.helpers import read_lines, refusal, simulate, write_cases


def test_the_seed_fixes_the_cases(tmp_path):
    first, again, other = (
        simulate(tmp_path / f"{n}.jsonl", 50, "--seed", seed).read_text()
        for n, seed in enumerate([0, 0, 1])
    )
    assert first == again != other


def test_the_demo_table_is_sound():
    table = simulator.demo_table()
    assert len(table.diseases) == 80
    assert set(table.slots.ravel()) - {simulator.EMPTY} == set(range(len(table.symptoms)))
    assert ((table.rates > 0) & (table.rates < 1)).all()


def test_symptoms_of_a_group_come_together_and_keep_their_rates():
    names, groups = list("abc"), np.array([0, 0, 1])
    rates = np.array([[0.5, 0.5, 0.999]])
    table = simulator.Table(["flu"], names, groups, np.array([[0, 1, 2]]), rates, np.ones(1))
    has = np.array(
        [
            [name in case["given"] or case["asked"][name] == "yes" for name in "ab"]
            for case in simulator.simulate(table, 4000, 0)
        ]
    )
    np.testing.assert_allclose(has.mean(axis=0), 0.5, atol=0.03)
    assert 0.25 < np.corrcoef(has.T)[0, 1] < 0.42  # a third, for a hidden correlation of a half


def test_at_the_papers_scale_every_entity_is_common_enough_to_be_kept():
    cases = list(simulator.simulate(simulator.invented_table(15_277), 40_000, 0))
    counts = Counter(name for c in cases for name in [c["disease"], *c["given"], *c["asked"]])
    assert len(counts) == 15_277
    assert min(counts.values()) >= 5
    assert abs(np.mean([len(case["asked"]) for case in cases]) - 5.4) < 0.05


def test_the_smallest_vocabulary(tmp_path):
    cases = read_lines(simulate(tmp_path / "cases.jsonl", 200, "--entities", 20))
    assert len({name for c in cases for name in [c["disease"], *c["given"], *c["asked"]]}) == 20


def test_real_cases_are_not_overwritten(tmp_path):
    path = write_cases(tmp_path / "cases.jsonl", [{"disease": "flu", "given": []}])
    assert "something other" in refusal("simulate", "--cases", 1, "--out", path)
    assert read_lines(path) == [{"disease": "flu", "given": []}]
