"""The chain rule, over the numbers that a run recorded.

A node that is missing from a result does not depend on the seeds at all, so an infinite slope
elsewhere never turns into NaN here.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter

from harness.ir.interpreter.values import Mark, Node, Value

# Where the chain rule stops.
BREAKS = (Mark.STEP, Mark.BITS, Mark.WATCHED)


def history(values: Iterable[Value]) -> list[Node]:
    """The nodes that the values were computed from, and their own, the oldest first."""
    found = {value for value in values if type(value) is Node}
    pending = list(found)
    while pending:
        for parent, _ in pending.pop().edges:
            if parent not in found:
                found.add(parent)
                pending.append(parent)
    return sorted(found, key=attrgetter("serial"))


def forward(
    nodes: Sequence[Node], seeds: Mapping[Node, float], steep: float = math.inf
) -> dict[Node, float]:
    """Tangents. A staircase that climbs at least `steep` steps for each unit counts as a ramp.

    Whatever follows from a float's bits is NaN.
    """
    tangents = dict(seeds)
    for node in nodes:
        terms = [slope * tangents[parent] for parent, slope in node.edges if parent in tangents]
        if not terms:
            continue
        tangent = sum(terms)
        if node.mark is Mark.STEP and not abs(tangent) >= steep:
            continue
        tangents[node] = math.nan if node.mark in (Mark.BITS, Mark.ROUGH) else tangent
    return tangents


def backward(
    nodes: Sequence[Node], seeds: Mapping[Node, float], stops: Collection[Mark] = BREAKS
) -> dict[Node, float]:
    """Adjoints. Nothing flows through a node that has one of the marks."""
    adjoints = dict(seeds)
    for node in reversed(nodes):
        if (adjoint := adjoints.get(node)) is not None and node.mark not in stops:
            for parent, slope in node.edges:
                adjoints[parent] = adjoints.get(parent, 0.0) + adjoint * slope
    return adjoints


def sizes(nodes: Sequence[Node], seeds: Mapping[Node, float]) -> dict[Node, float]:
    """For each adjoint, the sum of its terms' sizes, in proportion to which it is rounded."""
    totals = {node: abs(seed) for node, seed in seeds.items()}
    for node in reversed(nodes):
        if (total := totals.get(node)) is not None and node.mark not in BREAKS:
            for parent, slope in node.edges:
                size = abs(slope)
                if node.mark is Mark.CANCELS:
                    size += (1 + size * size * size) / 100
                totals[parent] = totals.get(parent, 0.0) + total * size
    return totals
