"""What is known of some patients at one moment, in the forms that the diagnosis paths read."""

from dataclasses import dataclass
from functools import cached_property

from askdx.models.common.cases import YES, Cases
from askdx.models.common.text_features import Characters


def worded(cases: Cases, names: list[str] | None) -> list[str]:
    """Each case's own words. With `names`, its confirmed symptoms are appended, as in §V.F."""
    texts = [""] * len(cases) if cases.texts is None else cases.texts.tolist()
    if names is None:
        return texts
    confirmed = cases.said.where(cases.said.answers == YES)
    ids, starts = confirmed.ids.tolist(), confirmed.starts.tolist()
    return [
        ", ".join([text] * bool(text) + [names[n] for n in ids[start:end]])
        for text, start, end in zip(texts, starts, starts[1:], strict=False)
    ]


@dataclass(frozen=True)
class Evidence:
    cases: Cases  # `asked` is what has been answered so far, and the diseases are not read
    appended: list[str] | None

    @cached_property
    def characters(self) -> Characters:
        return Characters.of(worded(self.cases, self.appended))
