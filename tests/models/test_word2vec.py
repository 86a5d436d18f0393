import os
import subprocess

import numpy as np

import askdx
from askdx.data.cases.reader import Source, read_cases
from askdx.models.common.word2vec import EntityLists
from tests import helpers


def test_each_side_of_a_case_is_a_list_that_begins_with_the_disease():
    record = {"disease": "cold", "given": ["fever"], "asked": ["cough", "fever"]}
    table = read_cases(Source("", lambda: [(1, record)]))
    lists = [[table.names[n] for n in ids] for ids in EntityLists(table.cases)]
    assert lists == [["cold", "fever"], ["cold", "cough", "fever"]]


def test_the_seed_fixes_the_frozen_vectors_in_any_process(tmp_path, cases_file):
    def vectors(seed, hash_seed, steps):
        out = tmp_path / f"{seed}-{hash_seed}"
        options = f"--preset paper --seed {seed} --max-steps {steps} --vector-size 8".split()
        command = [*helpers.COMMAND, "train", "--data", cases_file, "--out", out, *options]
        env = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        subprocess.run(command, env=env, cwd=helpers.ROOT, check=True, capture_output=True)
        return askdx.load(out).weights["v"]

    first = vectors(0, hash_seed=1, steps=1)
    assert np.array_equal(first, vectors(0, hash_seed=2, steps=3))
    assert not np.array_equal(first, vectors(1, hash_seed=1, steps=1))
