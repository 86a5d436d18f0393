"""Numbers and mathematics in the forms that GitHub renders."""

from collections.abc import Iterable


def fixed(value: float, places: int) -> str:
    return f"{value:z.{places}f}"


def signed(text: str) -> str:
    """With true minus signs, at which a narrow cell does not break."""
    return text.replace("-", "−")


def inline(latex: str) -> str:
    return f"$`{latex}`$"


def aligned(lines: Iterable[str]) -> str:
    return "```math\n\\begin{aligned}\n" + " \\\\[4pt]\n".join(lines) + "\n\\end{aligned}\n```"
