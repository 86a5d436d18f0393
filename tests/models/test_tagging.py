"""The CRF against enumeration, the tagger's batches, and the metrics against other people's."""

from itertools import product

import numpy as np
import pytest

from askdx.engine.bucketing import ShapeBucketer
from askdx.engine.layers.crf import build_crf_targets, crf_loss, viterbi
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter, bind_gradients
from askdx.engine.random import fold_in
from askdx.models.tagger.batches import Corpus
from askdx.models.tagger.network import TaggingNetwork
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.spans import Span, spans_of, tags_of
from askdx.models.tagger.vocabulary import Lexicon
from askdx.tasks.diagnosis.evaluate import Rankings, ranking_metrics
from askdx.tasks.tagger.evaluate import span_metrics
from tests.helpers import read_lines

LENGTHS, K = np.array([4, 3, 3, 1, 0]), 3
SENTENCES = [text.split() for text in ("a b", "c a B b a c a", "b", "ab a ca c", "a c b")]


def all_scores(z, A):
    """Of every sequence of tags, in the order of `product`."""
    paths = np.array([*product(range(K), repeat=len(z))], int)
    before = np.pad(paths, ((0, 0), (1, 0)))[:, :-1]
    return paths, (z[np.arange(len(z)), paths] + A[before, paths]).sum(axis=1)


def costs_of(ops, z, A, tags, packing):
    targets, chain = ops.upload([*build_crf_targets(packing, tags, K, np.ones(len(tags)))])
    weights = map(Parameter, (np.eye(K), np.zeros(K), A.ravel()))
    return crf_loss(ops, *weights, z, targets, chain, packing)[0]


@pytest.mark.parametrize("scale", [1, 30])
def test_the_crf_s_cost_and_best_path_are_those_of_enumeration(ops, scale):
    rng, (packing, sequence, _) = np.random.default_rng(scale), pack(LENGTHS)
    z, A = rng.normal(0, scale, (len(sequence), K)), rng.normal(0, scale, (K, K))
    tags = rng.integers(K, size=len(z))
    costs, best = costs_of(ops, z, A, tags, packing), viterbi(z, A, LENGTHS)
    for rows in (sequence == n for n in np.flatnonzero(LENGTHS)):
        paths, scores = all_scores(z[rows], A)
        [own] = scores[(paths == tags[rows]).all(axis=1)]
        assert costs[rows].sum() == pytest.approx(np.logaddexp.reduce(scores) - own)
        assert best[rows].tolist() == paths[scores.argmax()].tolist()


def test_a_long_sequence_does_not_overflow(ops):
    z, tags = np.full((2000, K), 50.0), np.zeros(2000, int)
    costs = costs_of(ops, z, np.full((K, K), 5.0), tags, pack(np.array([2000]))[0])
    assert costs.sum() == pytest.approx(2000 * np.log(K))


def tiny(**settings):
    sizes = {"vector_size": 3, "spelling_size": 2, "recurrent_size": 4}
    lexicon, rng = Lexicon.of(SENTENCES, spelling=True), np.random.default_rng(0)
    network = TaggingNetwork(TaggerSettings(**sizes, **settings), lexicon, ["x", "y"])
    weights = {name: rng.normal(size=w.shape) for name, w in network.initial_weights(rng).items()}
    return network, weights, {name: a.copy("C") for name, a in network.constants(rng).items()}


@pytest.mark.parametrize("crf", [True, False])
def test_neither_padding_nor_sharing_changes_a_gradient(ops, crf):
    network, weights, constants = tiny(crf=crf, layers=2)
    corpus = Corpus.of(network.lexicon, SENTENCES)
    objective = network.objective(corpus._replace(tags=np.arange(len(corpus.tags)) % 5))

    def sums(shares, envelope=None):
        grads, cost = {name: 0 * w for name, w in weights.items()}, 0
        for share in (np.array(share, int) for share in shares):
            batch = ops.upload(objective.collate(share, fold_in(7, share), envelope))
            cost += objective.compute_loss(
                ops, bind_gradients(weights | constants, grads), batch
            ).sum()
        return np.concatenate([[cost], *map(np.ravel, grads.values())])

    whole = sums([[0, 1, 2, 3]])
    np.testing.assert_allclose(sums([[3, 0], [], [2], [1]]), whole, atol=1e-10)
    padding = ShapeBucketer(objective.lengths, 8)
    np.testing.assert_allclose(sums([[0, 2], [], [1, 3]], padding), whole, atol=1e-10)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_only_a_bidirectional_tagger_sees_what_follows(ops, bidirectional):
    network, weights, _ = tiny(bidirectional=bidirectional)
    objective = network.objective(Corpus.of(network.lexicon, [["a", "b", "c"], ["a", "b", "a"]]))
    d, _ = network.features(
        ops, bind_gradients(weights), ops.upload(objective.collate(np.arange(2)))
    )
    assert np.allclose(d[0], d[1]) != bidirectional


def test_a_sentence_is_tagged_alike_alone_and_among_others(ops):
    network, weights, _ = tiny()

    def decode(sentences):
        return network.decode(ops, bind_gradients(weights), Corpus.of(network.lexicon, sentences))

    together = decode([*SENTENCES, []])
    assert together == [decode([sentence])[0] for sentence in [*SENTENCES, []]]
    assert len(set(map(tuple, together))) > 2


@pytest.mark.parametrize(
    "tags", ["B-a I-a B-a O B-b", "I-a I-a B-a O I-b", "B-a E-a S-a O S-b", "B-a L-a I-a O U-b"]
)
def test_every_scheme_gives_the_same_spans(tags):
    spans = spans_of(tags.split())
    assert spans == [(0, 2, "a"), (2, 3, "a"), (4, 5, "b")]
    assert tags_of(spans, 5) == ["B-a", "I-a", "B-a", "O", "B-b"]


def test_overlap_credits_the_share_of_each_term_that_is_covered():
    truth = [[Span(0, 4, "a"), Span(5, 6, "b")], [Span(0, 1, "a")]]
    found = [[Span(0, 1, "a"), Span(2, 5, "a"), Span(5, 6, "a")], [Span(0, 1, "a")]]
    scores = span_metrics(truth, found)
    assert (scores["precision"], scores["recall"]) == (1 / 4, 1 / 3)
    p, r = (1 + 2 / 3 + 0 + 1) / 4, (3 / 4 + 0 + 1) / 3
    assert scores["overlap_f1"] == pytest.approx(2 * p * r / (p + r))
    assert scores["types"]["a"]["overlap_recall"] == (3 / 4 + 1) / 2
    assert scores["types"]["b"]["f1"] == span_metrics([[]], [[]])["f1"] == 0


@pytest.mark.parametrize("marks", ["BI", "BIES"])
def test_exact_f1_is_seqeval_s_even_on_tags_out_of_order(marks):
    seqeval = pytest.importorskip("seqeval.metrics")
    tags = ["O", "O", *map("-".join, product(marks, "ab"))]
    truth, found = np.random.default_rng(0).choice(tags, (2, 300, 6)).tolist()
    ours = span_metrics([*map(spans_of, truth)], [*map(spans_of, found)])
    theirs = seqeval.classification_report(truth, found, output_dict=True)
    for name, figures in (ours["types"] | {"micro avg": ours}).items():
        keys = "precision", "recall", "f1", "terms"
        assert [figures[key] for key in keys] == pytest.approx([*theirs[name].values()])


def test_rumedbench_s_own_tags_get_their_published_f1(datasets):
    lines = read_lines(datasets / "published-predictions" / "RuMedNER.jsonl")
    sides = ([spans_of(line[key]) for line in lines] for key in ("ner_tags", "prediction"))
    assert round(span_metrics(*sides)["f1"], 4) == 0.6289


def test_rumedbench_s_own_diagnoses_get_their_published_accuracy(datasets):
    lines = read_lines(datasets / "published-predictions" / "RuMedTop3.jsonl")
    codes = [[line["code"], *line["prediction"]] for line in lines]
    names, ids = np.unique(codes, return_inverse=True)
    rankings = Rankings(ids[:, 1:], np.full((len(ids), 3), 1 / 3))
    scores = ranking_metrics(rankings, ids[:, 0], names.tolist())
    assert (round(scores["top1"], 4), round(scores["top3"], 4)) == (0.4976, 0.7275)
