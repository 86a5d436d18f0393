"""Cuts a definition into quotes at statements found by their words, never by their line numbers."""

import ast
import re
from pathlib import Path
from textwrap import dedent


class LostAnchor(Exception):
    """A page names code that is no longer there."""


def _first_line(definition: ast.stmt, anchor: str, lines: list[str]) -> int | None:
    """Counted from 0, with the comments just above it. Comments and docstrings never match."""
    manner, _, text = anchor.partition(" ")
    words = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
    found = [
        (node.lineno, {"from": node, "around": block}[manner].lineno - 1)
        for block in ast.walk(definition)
        if isinstance(block, ast.stmt)
        for node in ast.iter_child_nodes(block)
        if isinstance(node, ast.stmt)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        and words.search(ast.unparse(node).partition("\n")[0])
    ]
    if not found:
        return None
    _, first = min(found)
    while lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return first


def quote(file: Path, name: str, anchor: str, anchors: list[str]) -> str:
    """From the anchor, or the start if it is empty, to the next of the anchors, or the end."""
    source = file.read_text(encoding="utf-8")
    lines = source.splitlines()
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    definition = next((function for function in functions if function.name == name), None)
    if definition is None:
        raise LostAnchor(f"{file.name} no longer defines {name}")
    starts: dict[str, int] = {}
    for each in anchors:
        start = _first_line(definition, each, lines) if each else definition.lineno - 1
        if start is None:
            raise LostAnchor(f"`{each}` no longer matches a statement of {name} in {file.name}")
        if start in starts.values():
            raise LostAnchor(f"two quotes of {name} in {file.name} begin at `{each}`")
        starts[each] = start
    later = [start for start in starts.values() if start > starts[anchor]]
    end = min(later, default=definition.end_lineno)
    return dedent("\n".join(lines[starts[anchor] : end])).rstrip()
