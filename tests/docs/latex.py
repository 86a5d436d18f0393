r"""Evaluates the derivations' matrix equations from their LaTeX.

A symbol's value is a matrix, or a stack of them with one for each step. Vectors are columns.
Symbols are looked up without their step, so `\bar h_{t-1}^{\text{later}}` is `\bar h^later`.
"""

import re

import numpy as np

from askdx.engine.formulas import sigmoid

FUNCTIONS = {
    r"\tanh^2": lambda z: np.tanh(z) ** 2,
    r"\tanh": np.tanh,
    r"\sigma": sigmoid,
    r"\exp": np.exp,
    **dict.fromkeys(["f_a'", "f_d'"], lambda z: sigmoid(z) * sigmoid(-z)),
    **dict.fromkeys(["f_a", "f_d"], sigmoid),
}
SYMBOL = re.compile(
    r"((?:\\bar )?(?:\\[a-zA-Z]+|[a-zA-Z])(?:\^[a-z])?)"  # the letter
    r"(?:_\{(.+?)\}|_(\w))?"  # what stands below it
    r"(?:\^\{\\text\{(\w+)\}\})?"  # a word above it
)
TOKEN = re.compile("|".join([*map(re.escape, FUNCTIONS), r"\^\\top|\^2", SYMBOL.pattern, r"\S"]))
SPACING = re.compile(r"\\(?:begin|end)\{aligned\}|\\[bB]ig|\\[,;]|&|\n")
SHAPES = re.compile(r"(?:\((?:[ 14GKLMNk]|_\w|\\times)+\))+$")
SHIFTS = {"t": 0, "t-1": 1, "t+1": -1}


def equations(page):
    """Each displayed equation, and each that heads a table's row, with the shapes after it."""
    blocks = re.findall(r"^```math\n(.*?)^```", page, re.M | re.S)
    blocks += re.findall(r"^\| \$`([^`]+=[^`]+)`\$ \|", page, re.M)
    for block in blocks:
        for line in block.replace(r"\sum_{t=0}^{T}", r"\sum_t").split("\\\\"):
            line = SPACING.sub(" ", line).strip()
            shapes = SHAPES.search(line)
            parts = SHAPES.sub("", line).split(r"\qquad")
            *others, last = [" ".join(part.split()) for part in parts if part.strip()] or [""]
            yield from ((other, "") for other in others)
            yield last, shapes[0] if shapes else ""


def shape_of(shapes, sizes):
    """The shape of a product of factors with these shapes, which must fit together."""
    factors = [
        [np.prod([sizes[name] for name in side.split()]) for side in factor.split(r"\times")]
        for factor in re.findall(r"\((.+?)\)", shapes)
    ]
    return np.linalg.multi_dot(
        [np.eye(factors[0][0]), *(np.zeros([*f, 1][:2]) for f in factors)]
    ).shape


def name_of(symbol):
    """Its name, and how many steps back it looks."""
    letter, braced, single, note = SYMBOL.fullmatch(symbol).groups()
    below = braced or single
    name = letter + (f"_{below}" if below and below not in SHIFTS else "")
    return name + (f"^{note}" if note else ""), SHIFTS.get(below, 0)


class Expression:
    def __init__(self, latex, values):
        self.tokens, self.values = [*(found[0] for found in TOKEN.finditer(latex)), ")"], values

    def evaluate(self):
        value = self.product()
        while (sign := self.tokens.pop(0)) != ")":
            value = value + self.product() * {"+": 1, "-": -1}[sign]
        return value

    def product(self):
        value = self.factor()
        while self.tokens[0] not in "+-)":
            sign = self.tokens.pop(0) if self.tokens[0] in (r"\odot", "/") else None
            other = self.factor()
            if sign == "/":
                value = value / other
            else:
                value = value * other if sign or np.isscalar(value) else value @ other
        return value

    def factor(self):
        token = self.tokens.pop(0)
        if token == r"\sum_t":
            return self.product().sum(axis=0)
        if token in FUNCTIONS:
            return FUNCTIONS[token](self.factor())
        value = self.evaluate() if token == "(" else 1 if token == "1" else self.symbol(token)
        if self.tokens[0] in (r"^\top", "^2"):
            return value**2 if self.tokens.pop(0) == "^2" else value.mT
        return value

    def symbol(self, token):
        name, back = name_of(token)
        if not back:
            return self.values[name]
        shifted = np.roll(self.values[name], back, axis=0)
        shifted[0 if back > 0 else -1] = self.values.get(f"{name} before", 0)
        return shifted
