"""A trained language model at work: it scores texts, continues them, and ranks their endings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends import Backend
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.packing import pack, pack_equal_lengths
from askdx.engine.parameters import Weights
from askdx.engine.sparse import SparseRows, concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.network import LanguageNetwork
from askdx.models.common.calibration import normalised
from askdx.models.common.text_features import places_in

# On a CPU thread. A backend scales both by its `batch_multiplier`.
STATES_AT_ONCE = 4_000_000  # numbers, summed over the rows of one pass
MOST_SEQUENCES = 256


class Level(NamedTuple):
    """The different prefixes of one length, in a tree of endings."""

    parents: Array  # each one's place in the level above
    symbols: Array  # each one's last
    places: Array  # each ending's prefix here, or -1 if it is too short


def prefix_tree(endings: Sequence[Array]) -> list[Level]:
    levels, places = [], [0] * len(endings)
    for depth in range(max(map(len, endings))):
        nodes: dict[tuple[int, int], int] = {}
        places = [
            nodes.setdefault((place, ending[depth]), len(nodes)) if depth < len(ending) else -1
            for place, ending in zip(places, endings, strict=True)
        ]
        parents, symbols = np.array([*nodes]).T
        levels.append(Level(parents, symbols, np.array(places)))
    return levels


@dataclass(frozen=True)
class Reader:
    """Texts are arrays of ids. Each is read from a line break on, as a document is."""

    ops: Backend
    w: Weights
    network: LanguageNetwork
    alphabet: Alphabet

    def _advance(self, ids: Array, lengths: Array, state: Array) -> tuple[Array, Array, Array]:
        """Over sequences that lie end to end, longest first: h, each row's place, and the state."""
        packing, sequence, time = pack(lengths)
        places = lengths_to_offsets(lengths)[sequence] + time
        inputs = self.ops.upload([SparseRows.one_hot(ids[places], self.network.symbols), packing])
        h, state, _ = self.network.features(self.ops, self.w, *inputs, state)  # type: ignore[call-arg, arg-type]
        return h, places, state

    def _passes(self, texts: Sequence[Array], states: Array) -> Iterator[tuple[Array, Array]]:
        """h, with the place in the joined texts of the symbol that it read. Fills in `states`."""
        ops, lengths, ids = self.ops, np.array([*map(len, texts)]), np.concatenate(texts)
        firsts, order = lengths_to_offsets(lengths), np.argsort(-lengths, kind="stable")
        rows = max(STATES_AT_ONCE // self.network.state_size, MOST_SEQUENCES) * ops.batch_multiplier
        group_count = ceil_div(len(order), MOST_SEQUENCES * ops.batch_multiplier)
        for group in np.array_split(order, group_count):
            done, state = 0, ops.zeros(len(group), self.network.state_size)
            while len(group):
                steps = np.minimum(lengths[group] - done, rows // len(group))
                chosen = concatenate_ranges(firsts[group] + done, steps)
                h, places, state = self._advance(ids[chosen], steps, state)
                yield h, chosen[places]
                done += steps[0]
                # Longest first, so the unfinished texts are a prefix, which stays on the device.
                active = int(np.count_nonzero(lengths[group] > done))
                if active < len(group):
                    states[group[active:]] = ops.to_host(state[active:])
                group, state = group[:active], state[:active]

    def _take_rows(self, table: Array, indices: Array) -> Array:
        rows = self.ops.empty(len(indices), table.shape[1])
        self.ops.take_rows(table, self.ops.upload(indices.astype(np.int32)), rows)
        return rows

    def _opened(self, texts: Sequence[Array]) -> tuple[list[Array], Array]:
        states = np.zeros((len(texts), self.network.state_size), self.ops.dtype)
        return [np.append(self.alphabet.start, text) for text in texts], states

    def read(self, texts: Sequence[Array]) -> tuple[Array, Array]:
        """Every character's log P, end to end, and the state after each text."""
        ops, w, (opened, states) = self.ops, self.w, self._opened(texts)
        following = np.concatenate([np.append(text, 0) for text in texts]).astype(int)
        log_p = np.empty(len(following))
        for h, places in self._passes(opened, states):
            g = SparseRows.one_hot(following[places], self.network.symbols)
            targets = ops.upload(Targets(g, g.values))
            log_p[places] = -ops.to_host(softmax_cost(ops, w["W_yh"], w["b_y"], h, targets)[0])
        log_p -= self.alphabet.spelling_costs(following)
        return np.delete(log_p, lengths_to_offsets(np.array([*map(len, opened)]))[1:] - 1), states

    def top_layer(self, texts: Sequence[Array], places: Sequence[Array]) -> Array:
        """h after the character at each place of each text."""
        opened, states = self._opened(texts)
        firsts = lengths_to_offsets(np.array([*map(len, opened)]))
        wanted = np.concatenate(
            [np.add(first + 1, some) for first, some in zip(firsts, places, strict=False)]
        )
        wanted, repeats = np.unique(wanted.astype(int), return_inverse=True)
        found = np.empty((len(wanted), self.network.settings.recurrent_size), self.ops.dtype)
        for h, read in self._passes(opened, states) if len(wanted) else ():
            indices = places_in(wanted, read)
            rows = np.flatnonzero(indices < len(wanted))
            found[indices[rows]] = self.ops.to_host(self._take_rows(h, rows))
        return found[repeats]

    def _after(self, states: Array) -> Array:
        """The next symbol's log P, on the host. The top h is the last but one part of a state."""
        size = self.network.settings.recurrent_size
        h = states[:, -2 * size : -size]
        z = self.ops.matmul(h, self.w["W_yh"].value.T, plus=self.w["b_y"].value)
        return normalised(self.ops.to_host(z))

    def _step(self, states: Array, symbols: Array) -> Array:
        ops, ids = self.ops, SparseRows.one_hot(symbols, self.network.symbols)
        inputs = ops.upload(ids), ops.upload(pack_equal_lengths(len(symbols), 1)[0]), states
        return self.network.features(ops, self.w, *inputs)[1]

    def endings(self, states: Array, tree: list[Level]) -> Array:
        """(texts, endings): each ending's log P after each text. A common prefix is read once."""
        (texts, size), count = states.shape, len(tree[0].places)
        if texts > 1 and texts * count * size > STATES_AT_ONCE * self.ops.batch_multiplier:
            return np.vstack([self.endings(half, tree) for half in np.array_split(states, 2)])
        log_p, states = np.zeros((texts, count)), self.ops.array(states)
        for parents, symbols, places in tree:
            after = self._after(states).reshape(texts, -1, self.alphabet.size)
            steps = after[:, parents, symbols] - self.alphabet.spelling_costs(symbols)
            log_p += steps[:, places] * (places >= 0)
            rows = np.arange(len(states)).reshape(texts, -1)[:, parents].ravel()
            states = self._step(self._take_rows(states, rows), np.tile(symbols, texts))
        return log_p

    def sample(
        self, prompt: Array, length: int, temperature: float, rng: np.random.Generator
    ) -> list[int]:
        state, symbols = self.ops.array(self.read([prompt])[1]), []
        for _ in range(length):
            log_p = self._after(state)[0, :-1]  # an unknown character cannot be written
            symbols.append(int((log_p + temperature * rng.gumbel(size=len(log_p))).argmax()))
            state = self._step(state, np.array(symbols[-1:]))
        return symbols
