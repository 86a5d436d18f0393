"""Benchmark result rows, formatted as Markdown and as a bar chart."""

from pathlib import Path
from typing import NamedTuple

HEADER = (
    "| | askdx | Peer | Ratio | Target | Lower bound | Peer implementation |\n" + "|---" * 7 + "|"
)


class Row(NamedTuple):
    """One measurement of askdx and its peer. Every value except `target` is in `unit`."""

    title: str
    value: float
    peer: str = ""
    peer_value: float | None = None
    lower_bound: float | None = None
    target: float | None = None  # Minimum acceptable `ratio`.
    max_value: float | None = None  # Maximum acceptable `value`.
    linear_peer_value: float | None = None  # PyTorch's best without 1 × 1 convolutions.
    unit: str = "s"

    @property
    def ratio(self) -> float | None:
        """`peer_value / value`, or None if the row has no peer."""
        return self.peer_value and self.peer_value / self.value

    def _format_value(self, value: float | None) -> str:
        if value is None:
            return ""
        use_milliseconds = self.unit == "s" and value < 1
        value, unit = (1000 * value, "ms") if use_milliseconds else (value, self.unit)
        decimals = 2 if value < 10 else 1 if value < 100 else 0
        return f"{value:,.{decimals}f} {unit}"

    def __str__(self) -> str:
        ratio = f"{self.ratio:.2f} ×" if self.ratio else ""
        if self.linear_peer_value and self.linear_peer_value != self.peer_value:
            ratio += f" ({self.linear_peer_value / self.value:.2f} ×)"
        target = self._format_value(self.max_value)
        is_missed = self.max_value and self.value > self.max_value
        if self.target and self.ratio:
            target, is_missed = f"{self.target:.3g} ×", self.ratio < self.target
        if is_missed:
            target += ", **missed**"
        values = map(self._format_value, (self.value, self.peer_value))
        cells = self.title, *values, ratio, target, self._format_value(self.lower_bound), self.peer
        return f"| {' | '.join(cells)} |"


def plot_ratios(rows: list[Row], path: Path) -> None:
    """Save a bar chart of `ratio` to `path`, for the `rows` whose peer is PyTorch."""
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.peer.startswith("PyTorch")]
    figure = Figure(figsize=(8.5, 0.9 + 0.24 * len(rows)), layout="constrained")
    axes, row_indices = figure.subplots(), range(len(rows))
    axes.barh(row_indices, [row.ratio - 1 for row in rows], 0.7, left=1, color="#0072b2")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g} ×")
    axes.set_yticks(row_indices, [row.title.replace("`", "") for row in rows], fontsize=9)
    axes.set(xlabel="PyTorch's best time or memory divided by askdx's", ylim=(len(rows), -1))
    axes.grid(axis="x", alpha=0.25)
    figure.savefig(path, dpi=100)
