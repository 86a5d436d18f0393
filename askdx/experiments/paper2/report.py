"""Paper 2's two tables, and the checks of its other claims."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from askdx.engine.types import Array
from askdx.experiments.directory import Lab
from askdx.experiments.markdown import picture, table
from askdx.experiments.paper2.config import DATASETS, DIAGNOSIS, SYMPTOM, Plan
from askdx.experiments.paper2.extraction import Credits, f1, precision
from askdx.experiments.paper2.plots import accuracy_by_k
from askdx.experiments.paper2.ranking import UNRANKED, Ranks
from askdx.experiments.paper2.run import (
    BOTH,
    COOCCURRENCE,
    GENERAL,
    GENERAL_VECTORS,
    MEDICAL,
    MEDICAL_VECTORS,
    Study,
)
from askdx.experiments.paper2.synthetic_data import write_corpora
from askdx.experiments.statistics import bootstrap, difference, figure, mean, over_seeds

SPREADS = (
    "± is the standard deviation over seeds. Brackets hold a 95% bootstrap interval over the "
    "test sentences or vignettes, paired for a difference."
)
Measure: TypeAlias = Callable[..., Array]
MEASURES = {
    "F1, diagnosis": (DIAGNOSIS, f1),
    "F1, symptom": (SYMPTOM, f1),
    "Precision, diagnosis": (DIAGNOSIS, precision),
}
TOPS = 1, 10
LEAST_POSTS = 5  # that name a diagnosis, for the forum to be said to discuss it
PAPERS = COOCCURRENCE, GENERAL, MEDICAL, BOTH


def _bits(reports: dict[str, dict[str, Any]]) -> str:
    def row(label: str, scores: dict[str, Any]) -> list[str]:
        return [label, figure(scores["bits_per_character"], 2)]

    ngrams = [row(f"{n}, medical text", s) for n, s in reports[MEDICAL]["baselines"].items()]
    rows = [*map(row, reports, reports.values()), *ngrams]
    return table(["On the medical test posts", "Bits a character"], rows)


def _table1(rows: dict[str, list[Credits]]) -> Iterator[str]:
    def cell(label: str, kind: str, measure: Measure) -> str:
        return over_seeds([measure(*np.sum(run[kind], axis=1)) for run in rows[label]])

    def lead(pair: tuple[str, str], kind: str, measure: Measure) -> str:
        own, rival = (np.mean([run[kind] for run in rows[label]], axis=0) for label in pair)
        return bootstrap(lambda *c: measure(*c[:4]) - measure(*c[4:]), *own, *rival).text(3, "+")

    yield table(
        ["Features", *MEASURES],
        ([label, *(cell(label, *column) for column in MEASURES.values())] for label in rows),
    )
    pairs = (BOTH, MEDICAL_VECTORS), (GENERAL, MEDICAL_VECTORS), (BOTH, GENERAL)
    yield table(
        ["Difference", *MEASURES],
        (
            [" less ".join(pair), *(lead(pair, *column) for column in MEASURES.values())]
            for pair in (*pairs, (MEDICAL_VECTORS, GENERAL_VECTORS))
        ),
    )


def _methods(results: dict[str, dict[str, Any]], texts: str) -> dict[str, Array]:
    """Also each language model's scores less their means after the reference posts."""
    scores = {label: np.array(result[texts]) for label, result in results.items()}
    return scores | {
        f"{label}, name's cost removed": scores[label]
        - np.mean(results[label]["reference"], axis=0)
        for label in (GENERAL, MEDICAL, BOTH)
    }


def _among(scores: dict[str, Array], truth: Array, kept: Array) -> dict[str, Ranks]:
    """With only the `kept` candidates, and their vignettes."""
    cases, own = kept[truth], (np.cumsum(kept) - 1)[truth]
    return {label: Ranks.of(s[cases][:, kept], own[cases]) for label, s in scores.items()}


def _table2(methods: dict[str, Ranks]) -> str:
    cases, candidates = methods[BOTH].above.shape
    chance = [*(figure(min(k / candidates, 1), 2) for k in TOPS), figure((candidates + 1) / 2, 1)]
    rows = (
        [
            label,
            *(mean(ranks.hits(k)).text(2) for k in TOPS),
            mean(ranks.places()).text(1),
            figure(ranks.p_value(), 4),
        ]
        for label, ranks in methods.items()
    )
    extent = f"{cases} vignettes, {candidates} candidates"
    headings = [extent, *(f"Top {k}" for k in TOPS), "Mean place", "p"]
    return table(headings, [["chance", *chance, ""], *rows])


def _leads(methods: dict[str, Ranks]) -> str:
    def cells(own: Ranks, rival: Ranks) -> list[str]:
        hits = [difference(own.hits(k), rival.hits(k)).text(2, "+") for k in TOPS]
        return [*hits, difference(own.places(), rival.places()).text(1, "+")]

    return table(
        [f"{BOTH}, less", *(f"Top {k}" for k in TOPS), "Mean place"],
        ([rival, *cells(methods[BOTH], methods[rival])] for rival in PAPERS if rival != BOTH),
    )


def _kinds_of_case(whole: dict[str, Ranks], short: dict[str, Ranks], urgent: Array) -> str:
    def cells(label: str) -> list[str]:
        places = whole[label].places()
        kinds = (mean(places[some]).text(1) if some.any() else "-" for some in (urgent, ~urgent))
        return [*kinds, difference(short[label].places(), places).text(1, "+")]

    counts = f"{urgent.sum()} emergencies", f"{(~urgent).sum()} others"
    headings = ["Mean place", *counts, "Change without the details"]
    return table(headings, ([label, *cells(label)] for label in whole))


def _habits(methods: dict[str, Array], candidates: list[str]) -> str:
    def cells(scores: Array) -> list[Any]:
        ranked = scores > UNRANKED
        firsts = np.bincount(scores.argmax(axis=1), ranked.any(axis=1), len(candidates))
        favourite = f"{candidates[firsts.argmax()]}, in {firsts.max():.0f}"
        return [ranked.any(axis=0).sum(), ranked.any(axis=1).sum(), favourite]

    headings = ["", "Candidates it can rank", "Vignettes it answers", "Most often first"]
    return table(headings, ([label, *cells(scores)] for label, scores in methods.items()))


def sections(lab: Lab, plan: Plan) -> Iterator[str]:
    study = Study(lab, plan, write_corpora(lab.inputs) if plan.toy else DATASETS)
    candidates, vignettes = study.candidates, study.vignettes
    yield from ("# Paper 2: diagnosis by a language model", SPREADS)
    yield from ("## The language models", _bits(study.bits()))
    yield "## Table 1\n\nProportional overlap, on the test split."
    yield from _table1(study.extraction())

    results, every = study.diagnosis(), np.ones(len(candidates), bool)
    truth = np.array([candidates.index(vignette.diagnosis) for vignette in vignettes])
    whole, short = (_among(_methods(results, key), truth, every) for key in ("whole", "short"))
    yield "## Table 2\n\np is the share of shuffles of the vignettes with as good a mean place."
    yield from (_table2(whole), _leads(whole), _habits(_methods(results, "whole"), candidates))
    panels = {
        "The paper's methods": {label: whole[label] for label in PAPERS},
        "Our changes": {label: ranks for label, ranks in whole.items() if label not in PAPERS},
    }
    plot = accuracy_by_k(panels, len(candidates))
    yield picture(plot, f"Diagnosis without labels, {len(truth)} vignettes", lab.out / "table2.png")

    yield f"## Only the diagnoses that {LEAST_POSTS} or more training posts name"
    discussed = np.array(study.mention_counts()) >= LEAST_POSTS
    yield _table2(_among(_methods(results, "whole"), truth, discussed))
    yield "## Emergencies, and short descriptions"
    yield _kinds_of_case(whole, short, np.array([vignette.urgent for vignette in vignettes]))
