"""The quick forms, as a user runs them, with no dataset at hand."""

import json
import re
import shutil

import pytest

from askdx import load
from askdx.experiments import directory as lab
from askdx.experiments.paper1.cases import cases_to_test, records_of
from askdx.experiments.paper1.config import GRID, QUICK
from askdx.experiments.paper2 import config as plan
from askdx.models.char_lm.settings import DEFAULT
from tests.helpers import askdx, refusal, write_cases


@pytest.fixture(scope="module", autouse=True)
def no_datasets():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ASKDX_DATA", raising=False)
        patch.setattr("askdx.data.catalog.fetch", pytest.fail)
        yield


def quick(paper, out):
    return "experiment", paper, "--quick", "--threads", 1, "--out", out


def finished(paper, folders):
    report = askdx(*quick(paper, out := folders.mktemp(paper))).stdout
    assert report == (out / "report.md").read_text("utf-8")
    return out


@pytest.fixture(scope="module")
def paper1(tmp_path_factory):
    return finished("paper1", tmp_path_factory)


@pytest.fixture(scope="module")
def paper2(tmp_path_factory):
    return finished("paper2", tmp_path_factory)


def rows(out, label):
    lines = (out / "report.md").read_text("utf-8").splitlines()
    return [line.strip("| ").split(" | ")[1:] for line in lines if line.startswith(f"| {label} |")]


@pytest.mark.parametrize(("paper", "count"), [("paper1", 3), ("paper2", 1)])
def test_the_report_has_its_plots_and_says_that_it_is_quick(request, paper, count):
    out = request.getfixturevalue(paper)
    report = (out / "report.md").read_text("utf-8")
    names = re.findall(r"\((\w+\.png)\)", report)
    assert len(names) == count and "quick form" in report
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in names)


def test_table_1_trains_each_setting_for_both_cells(paper1):
    assert len(rows(paper1, 100) + rows(paper1, 200)) == 16
    for cell in ("rnn", "lstm"):
        for row, setting in enumerate(GRID):
            own = load(paper1 / "models" / f"demo-200-{cell}-row-{row}-0").settings.to_dict()
            assert own.items() >= (setting | {"model": cell, "echo": True}).items()


def test_each_cell_goes_on_with_its_best_row_on_validation(paper1):
    for cell in ("rnn", "lstm"):
        results = (paper1 / "results" / f"demo-200-{cell}-row-{n}-0.json" for n in range(16))
        perplexities = [json.loads(path.read_text()) for path in results]
        own = load(paper1 / "models" / f"demo-200-papers-{cell}-0").settings.to_dict()
        assert own.items() >= GRID[perplexities.index(min(perplexities))].items()


def test_paper_1_reports_what_evaluate_does(paper1, tmp_path):
    data = write_cases(tmp_path / "cases.jsonl", records_of(cases_to_test(QUICK.main)))
    report = load(paper1 / "models" / "demo-200-our-default-0").evaluate(data)
    for label, scores in {
        "our default": report,
        "fair frequency": report["baselines"]["fair_frequency"],
        "paper's frequency": report["baselines"]["paper_frequency"],
    }.items():
        shown = [*map(float, rows(paper1, label)[0][1].split(" / "))]
        expected = scores["precision"][0], scores["precision"][4], scores["ordinal_distance"][4]
        assert shown == pytest.approx(expected, abs=0.0051)


def test_paper_2_reports_what_evaluate_does(paper2):
    taggers = [load(paper2 / "models" / f"tagger-word2vec-medical-{seed}") for seed in (0, 1)]
    scores = [tagger.evaluate()["types"][plan.SYMPTOM]["overlap_f1"] for tagger in taggers]
    shown, _ = rows(paper2, "word2vec, medical text")[0][1].split(" ± ")
    assert 0 < float(shown) == pytest.approx(sum(scores) / 2, abs=0.00051)


def test_knowledge_that_is_in_the_posts_shows_in_table_2(paper2):
    for method in ("co-occurrence", "our co-occurrence", "our adapted LM"):
        assert float(rows(paper2, method)[0][-1]) < 0.01


def test_a_stopped_experiment_goes_on_to_the_same_report(paper2, tmp_path, monkeypatch):
    out = shutil.copytree(paper2, tmp_path / "moved")
    (out / "report.md").unlink()
    for name in ("lm-medical", "tagger-lm-both-1"):
        shutil.rmtree(out / "models" / name)
        for result in out.glob(f"results/{name}.*"):
            result.unlink()
    with monkeypatch.context() as patch:
        patch.setattr("askdx.runner.callbacks.NullCallback._stopping", True)
        assert "repeat the command" in refusal(*quick("paper2", out))
    assert (out / "models" / "lm-medical" / "checkpoint.safetensors").exists()

    trained, train = [], lab.train_model
    monkeypatch.setattr(
        lab, "train_model", lambda run: trained.append(run.output_directory.name) or train(run)
    )
    assert askdx(*quick("paper2", out)).stdout == (paper2 / "report.md").read_text("utf-8")
    assert trained == ["lm-medical", "tagger-lm-both-1"]


def test_results_of_different_settings_are_not_mixed(paper2, monkeypatch):
    assert "has paper paper2, and this run paper1" in refusal(*quick("paper1", paper2))
    with monkeypatch.context() as patch:
        patch.setattr(plan, "QUICK", plan.QUICK._replace(width=8))
        assert "has width 32, and this run 8" in refusal(*quick("paper2", paper2))
    monkeypatch.setitem(DEFAULT, "clip", 2.0)
    assert "has clip 1.0, and this run 2.0" in refusal(*quick("paper2", paper2))


def test_changed_data_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKDX_DATA", str(tmp_path))
    for name in plan.DATASETS:
        (tmp_path / name).mkdir()
        (tmp_path / name / "one.tsv").write_text("Correct Diagnosis\tCurrent Problem\nflu\tfever\n")
    command = "experiment", "paper2", "--out", tmp_path / "out"
    assert 'line 2: expected "additional details"' in refusal(*command)
    (tmp_path / "forum-en" / "two.txt").write_text("More posts")
    assert "forum-en's checksum" in refusal(*command)


def test_missing_data_is_found_before_anything_is_trained(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKDX_DATA", str(tmp_path))
    (tmp_path / "wikipedia").mkdir()
    assert "$ASKDX_DATA/forum-en" in refusal("experiment", "paper2", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    assert "has report.md, and no experiment" in refusal(*quick("paper1", tmp_path))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
