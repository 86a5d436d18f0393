from dataclasses import replace

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.layer_checks import Draw
from askdx.engine.parameters import bind_gradients
from askdx.models.common.cases import YES
from askdx.models.common.counts import Counts
from askdx.models.gradient_cases import DISEASES, PAPER_SETTINGS, random_weights, tiny_network
from askdx.models.inquiry.decoding import NetworkInquiry
from askdx.models.inquiry.frequency import Frequency
from askdx.models.inquiry.settings import InquirySettings


def of_case(mentions, case):
    span = slice(*mentions.starts[case : case + 2])
    return mentions.ids[span], mentions.answers[span]


def y_by_the_paper(w, model, cases, case, inputs):
    """Eq. 1 and 2 for one case, a vector at a time, sharing no code with the engine."""

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    given, answers = of_case(cases.given, case)
    confirmed = w["v"][given[answers == YES]]
    E_S = confirmed.sum(axis=0) / max(len(confirmed), 1)
    h = s = np.zeros(w["W_h"].shape[1])
    for x in w["v"][[cases.diseases[case], *inputs]]:
        z = w["W_x"] @ x + w["W_h"] @ h + w["b"]
        if model == "lstm":
            g, i, f, o = np.split(z, 4)
            s = np.tanh(g) * sigmoid(i) + s * sigmoid(f)
            h = sigmoid(o) * np.tanh(s)
        else:
            h = np.tanh(z)
        a = sigmoid(w["W_ah"] @ h + w["W_ax"] @ x + w["W_as"] @ E_S + w["b_a"])
        powers = np.exp(w["W_yd"] @ sigmoid(w["W_da"] @ a + w["b_d"]) + w["b_y"])
        yield powers / powers.sum()


def setup(ops, settings, seed=0):
    draw = Draw(seed, lengths=(1, 5, 0, 3))
    network, cases = tiny_network(settings, draw)
    w, counts = random_weights(network, draw), Counts.of(cases, DISEASES, network.entities)
    return NetworkInquiry(ops, network, w, counts), w, cases


@pytest.mark.parametrize("model", ["lstm", "rnn"])
def test_the_cost_is_eq_3(ops, model):
    inquiry, w, cases = setup(ops, replace(PAPER_SETTINGS, model=model))
    for case, cost in enumerate(inquiry.costs(cases)):
        response, _ = of_case(cases.asked, case)
        steps = zip(y_by_the_paper(w, model, cases, case, response), [*response, -1], strict=True)
        assert cost == pytest.approx(-np.mean([np.log(y[target]) for y, target in steps]))


def test_greedy_decoding_feeds_back_the_best_symptom_not_yet_named(ops):
    inquiry, w, cases = setup(ops, PAPER_SETTINGS)
    w["W_yd"] *= 10  # so that the context, not the bias, decides
    w["b_y"][-1] = 50  # END is always likeliest, and decoding must go on past it
    inquiry = NetworkInquiry(ops, inquiry.network, w, inquiry.counts)
    for case, questions in enumerate(inquiry.questions(cases, 12)):
        left = set(np.flatnonzero(inquiry.counts.mentions)) - set(of_case(cases.given, case)[0])
        expected = []
        while left:
            *_, y = y_by_the_paper(w, "lstm", cases, case, expected)
            expected.append(max(left, key=y.__getitem__))
            left.remove(expected[-1])
        assert questions.tolist() == expected + [-1] * (12 - len(expected))


@pytest.mark.parametrize("decoding", ["ranked", "greedy"])
@pytest.mark.parametrize("seed", range(5))
def test_nothing_given_is_asked_and_nothing_is_asked_twice(ops, decoding, seed):
    inquiry, _, cases = setup(ops, InquirySettings(decoding=decoding), seed)
    for case, questions in enumerate(inquiry.questions(cases, 12)):
        said = [*of_case(cases.given, case)[0], *questions[questions >= 0]]
        assert sorted(said) == np.flatnonzero(inquiry.counts.mentions).tolist()


def test_the_order_free_cost_credits_every_symptom_still_to_come():
    ops, settings = get_backend("numpy", "float64"), replace(PAPER_SETTINGS, order_free=True)
    inquiry, w, cases = setup(ops, settings)
    batch = inquiry.network.objective(cases).collate(np.array([3]), None)
    response, _ = of_case(cases.asked, 3)
    steps = enumerate(y_by_the_paper(w, "lstm", cases, 3, response))
    expected = [-np.log(y[response[t:]] if t < 3 else y[-1]).mean() / 4 for t, y in steps]
    np.testing.assert_allclose(inquiry.network.cost(ops, bind_gradients(w), batch), expected)


def test_the_untrained_default_asks_as_the_counts_do(ops):
    inquiry, _, cases = setup(ops, InquirySettings())
    start = inquiry.network.initial_weights(np.random.default_rng(0))
    first = NetworkInquiry(ops, inquiry.network, start, inquiry.counts).questions(cases, 1)[:, 0]
    rates = Frequency(inquiry.counts, fair=True).chances(cases)
    np.testing.assert_allclose(rates[np.arange(len(cases)), first], rates.max(axis=1))
