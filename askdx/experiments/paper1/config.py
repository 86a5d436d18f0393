"""What is trained, on what, and for how long."""

from itertools import product
from typing import Any, NamedTuple

from askdx.models.inquiry.settings import PAPER


class Sample(NamedTuple):
    data: str
    cases: int = 0  # of the training split, drawn with a fixed seed. 0: all
    tested: int = 0  # the first so many of the test split. 0: all

    @property
    def name(self) -> str:
        return f"{self.data}-{self.cases}" if self.cases else self.data


class Opening(NamedTuple):
    hypothesis: str
    given: tuple[str, ...]


class Plan(NamedTuple):
    main: Sample  # of Table I, the paper's R and the dialogues
    others: tuple[Sample, ...]  # also of Figures 3 and 4
    ablated: tuple[Sample, ...]
    growing: tuple[Sample, ...]
    openings: tuple[Opening, ...]
    seeds: int
    ablation_seeds: int
    growth_seeds: int
    grid_epochs: int
    growth_epochs: int
    paper_epochs: int
    default_epochs: int


FULL = Plan(
    main=Sample("mz10"),
    others=(Sample("gmd"), Sample("dxy")),
    ablated=(Sample("mz10"), Sample("gmd")),
    growing=(Sample("symcat", 1500), Sample("symcat", 6000), Sample("symcat", 24000)),
    # The paper's two: a child with diarrhoea, and one with a fever and a headache.
    openings=(Opening("小儿腹泻", ("腹泻",)), Opening("小儿感冒", ("发热", "头痛"))),
    seeds=3,
    ablation_seeds=2,
    growth_seeds=2,
    grid_epochs=30,
    growth_epochs=20,
    paper_epochs=40,
    default_epochs=60,
)
DATASETS = sorted({s.data for s in (FULL.main, *FULL.others, *FULL.ablated, *FULL.growing)})
QUICK = Plan(
    main=Sample("demo", 200, 40),
    others=(),
    ablated=(Sample("demo", 200, 40),),
    growing=(Sample("demo", 100, 40), Sample("demo", 200, 40)),
    openings=(Opening("common cold", ("fever", "headache")),),
    seeds=1,
    ablation_seeds=1,
    growth_seeds=1,
    grid_epochs=1,
    growth_epochs=1,
    paper_epochs=1,
    default_epochs=1,
)

MINI_BATCHES = PAPER["shares"]
# Table I's factors. The paper finds the second level better in each but the last.
FACTORS: dict[str, tuple[Any, Any]] = {
    "vector_size": (100, 200),
    "batch_size": (100 * MINI_BATCHES, 200 * MINI_BATCHES),
    "learning_rate": (0.005, 0.0005),
    "decay": ("1/t", "step"),
}
GRID = [dict(zip(FACTORS, levels, strict=True)) for levels in product(*FACTORS.values())]

# Each changes the paper's recipe.
PAPER_PARTS: dict[str, dict[str, Any]] = {
    "no augmented inputs": {"augment": False},
    "random vectors, frozen": {"word2vec": False},
    "word2vec, then trained": {"freeze_vectors": False},
}
# Each changes the default: all but the last two put back a part of the paper's recipe.
OUR_CHANGES: dict[str, dict[str, Any]] = {
    **{
        label: {name: PAPER[name] for name in names}
        for label, names in {
            "no counted prior": ["fair"],
            "only the next symptom credited": ["order_free"],
            "all steps weigh alike": ["opening_weight"],
            "nothing revealed": ["reveal"],
            "mean of confirmed symptoms": ["stimulus"],
            "greedy decoding": ["decoding"],
            "frozen word2vec": ["word2vec", "freeze_vectors"],
            "sigmoid layers": ["activation"],
            "no dropout, decay or averaging": ["dropout", "weight_decay", "weight_average"],
            "large batches, low rate": ["batch_size", "learning_rate", "decay", "clip"],
        }.items()
    },
    "no augmented inputs": {"augment": False},
    "RNN for LSTM": {"model": "rnn"},
}
