"""Scores a tagger: exact F1, and the F1 of proportional overlap (§3.6), in all and by type."""

from collections import defaultdict
from typing import Any

import numpy as np

from askdx.data.splits import WHOLE
from askdx.data.tagged.reader import find_sentences
from askdx.engine.types import Array
from askdx.errors import InputError, quoted
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.spans import Span, tags_of
from askdx.tasks.evaluation import Evaluation, EvaluationRequest
from askdx.tasks.tagger.model import Tagger


def _credits(spans: list[Span], others: list[Span], totals: dict[str, Array]) -> None:
    """Add, by type: the spans, those that the others match, and the shares that they cover."""
    for span in spans:
        alike = [other for other in others if other.type == span.type]
        covered = sum(max(min(span.end, o.end) - max(span.start, o.start), 0) for o in alike)
        totals[span.type] += 1, span in alike, covered / (span.end - span.start)


def _figures(true: Array, found: Array) -> dict[str, Any]:
    figures: dict[str, Any] = {"terms": int(true[0]), "found": int(found[0])}
    for column, prefix in enumerate(["", "overlap_"], start=1):
        p, r = (float(totals[column] / max(totals[0], 1)) for totals in (found, true))
        f1 = 2 * p * r / (p + r) if p + r else 0.0
        figures |= {f"{prefix}precision": p, f"{prefix}recall": r, f"{prefix}f1": f1}
    return figures


def span_metrics(truth: list[list[Span]], predicted: list[list[Span]]) -> dict[str, Any]:
    """Over all the sentences' terms together, which is the micro average."""
    true: dict[str, Array] = defaultdict(lambda: np.zeros(3))
    found: dict[str, Array] = defaultdict(lambda: np.zeros(3))
    for right, guessed in zip(truth, predicted, strict=True):
        _credits(right, guessed, true)
        _credits(guessed, right, found)
    by_type = {kind: _figures(true[kind], found[kind]) for kind in sorted({*true, *found})}
    in_all = (sum(totals.values(), np.zeros(3)) for totals in (true, found))
    return _figures(*in_all) | {"types": by_type}


def evaluate_model(model: Tagger, request: EvaluationRequest, split: str = "test") -> Evaluation:
    """Tag the sentences of `split`, and compute the span metrics."""
    splits = find_sentences(request.data, split)
    if WHOLE in splits:
        request.check_not_training_data()
    name = splits[split].name
    if not (
        sentences := splits[split].read(request.encoding, model.settings[TaggerSettings].types)
    ):
        raise InputError(f"{name} has no sentences")
    if not any(sentence.spans for sentence in sentences):
        others = {span.type for s in splits[split].read(request.encoding) for span in s.spans}
        if others:
            theirs, ours = quoted(", ".join(sorted(others))), ", ".join(model.types)
            raise InputError(f"{name} has only the types {theirs}, and the model tags {ours}")
    tokens = [sentence.tokens for sentence in sentences]
    found = model.resolve_device(model.estimate_work(tokens)).find(tokens, request.parallel_map)
    metrics = span_metrics([sentence.spans for sentence in sentences], found)
    unknown = sorted(metrics["types"].keys() - set(model.types))
    report = {"data": name, "sentences": len(sentences), **metrics, "unknown_types": unknown}
    pairs = zip(sentences, found, strict=True)
    lines = ({"id": s.id, "tags": tags_of(spans, len(s.tokens))} for s, spans in pairs)
    return Evaluation(report, lines)
