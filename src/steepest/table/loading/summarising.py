"""Reads the columns that `mean`, `scale`, `cut` and their kin learn from, ahead of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.distribution import Distribution
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.reading.learnt import is_learnt, measured_first, settled
from steepest.reading.syntax import Node
from steepest.table.loading.roles import Roles

# This reads some expressions, in the rows that meet a condition, with the weights of a column.
Read = Callable[[Sequence[Node], Node | None, str | None], Source]


@dataclass(frozen=True)
class TrainingRows:
    """What is known of the training rows only once the table has been read."""

    held_out: Array  # the lines of the test rows
    counts: str | None  # the column of weights, if they are numbers of rows


def settle_expressions(roles: Roles, read: Read, training: TrainingRows | None) -> bool:
    """Put numbers in place of all that the expressions learn, and return whether they learn any.

    `--where` chooses the training rows, so it learns from the whole table.
    """
    if roles.where and is_learnt(roles.where):
        whole = _Measurer(lambda nodes: read(nodes, None, None), [roles.where])
        roles.where = settled(roles.where, whole.measure)

    def read_training(nodes: Sequence[Node]) -> Source:
        if not training:
            return read(nodes, roles.where, None)
        return read(nodes, roles.where, training.counts).map(partial(_without, training.held_out))

    learnt = {name: node for name, node in roles.computed.items() if is_learnt(node)}
    measurer = _Measurer(read_training, learnt.values())
    roles.computed |= {name: settled(node, measurer.measure) for name, node in learnt.items()}
    return bool(measurer.distributions)


class _Measurer:
    def __init__(self, read: Callable[[Sequence[Node]], Source], nodes: Iterable[Node]) -> None:
        """One reading of the table serves all but a summary of another's result."""
        self.read, self.distributions = read, dict[Node, Distribution]()
        if first := [argument for node in nodes for argument in measured_first(node)]:
            self._add(list(dict.fromkeys(first)))

    def _add(self, nodes: list[Node]) -> None:
        rows = self.read(nodes)
        self.distributions |= {node: Distribution(rows, j) for j, node in enumerate(nodes)}

    def measure(self, node: Node) -> Distribution:
        if node not in self.distributions:
            self._add([node])
        distribution = self.distributions[node]
        if not (distribution.rows.n_rows and distribution.count):
            raise InputError(
                f"No training row has a value of {node.written or node}, so nothing can be learnt "
                "from it. Check that column, and any --where."
            )
        return distribution


def _without(lines: Array, block: Block) -> Block:
    assert block.line is not None
    return replace(block, weight=np.where(np.isin(block.line, lines), 0.0, block.weights))
