"""Making a failing program smaller on its own tree, where each candidate is sure to compile."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from harness.fuzz import grammar
from harness.fuzz.batch import Bench, State, Trial
from harness.fuzz.frames import Frame
from harness.fuzz.grammar import CONSTRUCTS, CORE, Construct, Hole, Node, Scope, Sort, Tree
from harness.fuzz.programs import SEQUENCES, Program, Subject

# Candidates that go through rustc together.
_AT_ONCE = 10
_RANKS = {name: rank for rank, name in enumerate(CONSTRUCTS)}
_NOTHING = Node(None)
_FIRST_ELEMENT = Node(CONSTRUCTS["slice.index"], ("x", "0"))
_SIMPLEST: dict[Sort, tuple[Tree, ...]] = {
    Sort.FLOAT: ("a", "t", "u", _FIRST_ELEMENT),
    Sort.CONDITION: (
        Node(CONSTRUCTS["compare.index"], ("n",)),
        Node(CONSTRUCTS["compare.constant"], ("a", "0.3f64")),
    ),
    Sort.CONSTANT: ("1.0f64",),
    Sort.INDEX: ("0", "n", "1"),
    Sort.VARIABLE: ("s",),
    Sort.SLICE: ("x",),
    Sort.MUTABLE_SLICE: ("x",),
    Sort.BLOCK: (_NOTHING,),
    Sort.STATEMENT: (_NOTHING,),
}
_RENAMINGS = (("q", "r"), ("r", "x"), ("w", "x"), ("v", "s"), ("c", "a"))
_LOST = {"t": "a", "u": "a", "i": "n", "j": "n"}
_PLAINEST = Program(_NOTHING, "")

Place = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class _Candidate:
    subject: Subject
    # What was changed, by which a change that did not help is known again in the next program.
    change: Hashable
    # For a change in one place, which can be made together with others.
    edit: tuple[Place, Tree] | None = None


def shrink(
    bench: Bench, trial: Trial, calls: Sequence[Frame], is_needless: Callable[[], bool]
) -> list[Trial]:
    """Ever smaller programs that fail as `trial` does, which is the first.

    The last is at O0 only if it does not fail so at O3.
    """
    steps, seen = [trial], {trial.subject}
    useless: set[Hashable] = set()
    joined: list[_Candidate] = []
    while not is_needless():
        best = steps[-1].subject
        fresh = {c.subject: c for c in (*_candidates(best), *joined) if c.subject not in seen}
        smaller = [c for c in fresh.values() if _weight(c.subject) < _weight(best)]
        if not smaller:
            break
        chosen = sorted(smaller, key=lambda c: (c.change in useless, _weight(c.subject)))[:_AT_ONCE]
        seen.update(candidate.subject for candidate in chosen)
        trials = bench.judge([candidate.subject for candidate in chosen], calls)
        pairs = list(zip(chosen, trials, strict=True))
        useless.update(c.change for c, found in pairs if not is_alike(found, trial))
        if good := [(c, found) for c, found in pairs if is_alike(found, trial)]:
            steps.append(min((found for _, found in good), key=lambda t: _weight(t.subject)))
            joined = list(_joined(best, [c.edit for c, _ in good if c.edit]))
    if (best := steps[-1].subject).program.level == "0" and not is_needless():
        optimised = replace(best, program=replace(best.program, level="3"))
        steps += [found for found in bench.judge([optimised], calls) if is_alike(found, trial)]
    return steps


def is_alike(one: Trial, other: Trial) -> bool:
    if one.state is not other.state:
        return False
    if one.state is State.WRONG:
        return (one.mismatch is None) == (other.mismatch is None)
    return bool(one.failure and other.failure and one.failure.signature == other.failure.signature)


def _weight(subject: Subject) -> tuple[int, ...]:
    program = subject.program
    ranks = sum(_RANKS.get(feature, len(_RANKS)) for feature in subject.features)
    choices = SEQUENCES.index(program.sequence) + program.width + bool(program.constant)
    return len(subject.features), ranks, len(program.definition("")) + 4 * choices


def _candidates(subject: Subject) -> Iterator[_Candidate]:
    program = subject.program
    for name in ("sequence", "is_f32", "width", "constant", "stores", "drops_result"):
        plainer = replace(program, **{name: getattr(_PLAINEST, name)})
        yield _Candidate(_with(replace(subject, program=plainer), program.tree), name)
    for renaming in _RENAMINGS:
        yield _Candidate(_with(subject, _renamed(program.tree, *renaming)), renaming)
    for part in _floats_below(program.tree.children[0]):
        for moved in _moved(part, Scope()):
            yield _Candidate(_with(subject, Node(grammar.BODY, (_NOTHING, moved))), moved)
    for place, old, new in _edits(program.tree, Scope()):
        yield _Candidate(_with(subject, _put(program.tree, place, new)), (old, new), (place, new))


def _joined(subject: Subject, edits: Sequence[tuple[Place, Tree]]) -> Iterator[_Candidate]:
    """Each longer run of the edits that helped one by one, less those that overlap."""
    apart: dict[Place, Tree] = {}
    for place, new in edits:
        if not any(place[: len(other)] == other[: len(place)] for other in apart):
            apart[place] = new
            tree: Tree = subject.program.tree
            # From the end, since dropping a statement moves those after it.
            for where in sorted(apart, reverse=True):
                tree = _put(tree, where, apart[where])
            yield _Candidate(_with(subject, tree), tree)


def _with(subject: Subject, tree: Tree) -> Subject:
    assert isinstance(tree, Node)
    sequence = subject.program.sequence
    if "mut" not in sequence and any(
        hole.sort is Sort.MUTABLE_SLICE and child == "x"
        for node in grammar.nodes(tree)
        for hole, child in zip(node.holes, node.children, strict=True)
    ):
        sequence = sequence.replace("&", "&mut ")
    return replace(subject, program=replace(subject.program, tree=tree, sequence=sequence))


def _edits(node: Node, scope: Scope, place: Place = ()) -> Iterator[tuple[Place, Tree, Tree]]:
    for at, (hole, child) in enumerate(zip(node.holes, node.children, strict=True)):
        inner = scope.enter(hole)
        for new in _stand_ins(hole, child):
            yield from (((*place, at), child, moved) for moved in _moved(new, inner))
        if isinstance(child, Node):
            yield from _edits(child, inner, (*place, at))


def _moved(tree: Tree, scope: Scope) -> list[Tree]:
    """`tree` as it can stand in `scope`, if at all. Arguments replace the names that it loses."""
    for old, new in _LOST.items():
        if old not in scope.names and not grammar.fits(tree, scope):
            tree = _renamed(tree, old, new)
    return [tree] if grammar.fits(tree, scope) else []


def _stand_ins(hole: Hole, tree: Tree) -> Iterator[Tree]:
    yield from _SIMPLEST[hole.sort]
    if isinstance(tree, str) or tree.construct is None:
        return
    for construct in _simpler(tree.construct):
        yield _refilled(tree, construct)
    if hole.sort is Sort.FLOAT:
        yield from _floats_below(tree)
    elif hole.sort is Sort.STATEMENT:
        yield from _children(tree, Sort.BLOCK)
        yield from (Node(CONSTRUCTS["assign.set"], ("s", part)) for part in _floats_below(tree))


def _children(node: Node, sort: Sort) -> list[Tree]:
    return [c for hole, c in zip(node.holes, node.children, strict=True) if hole.sort is sort]


def _floats_below(tree: Tree) -> Iterator[Tree]:
    """Its own operands, and whatever lies deeper and is beyond the core."""
    for node in grammar.nodes(tree):
        for child in _children(node, Sort.FLOAT):
            if node is tree or (isinstance(child, Node) and child.construct not in CORE):
                yield child


@cache
def _simpler(construct: Construct) -> list[Construct]:
    """So that two spellings of one bug end as the same program."""
    earlier = [c for c in CONSTRUCTS.values() if c.sort is construct.sort]
    earlier = earlier[: earlier.index(construct)]
    sorts = [hole.sort for hole in construct.holes]
    shaped = [c for c in earlier if [hole.sort for hole in c.holes] == sorts]
    related = [c for c in earlier if c.family == construct.family]
    return [*related[:4], *(shaped if len(sorts) > 2 else shaped[:1])]


def _refilled(node: Node, construct: Construct) -> Node:
    spare = {sort: iter(_children(node, sort)) for sort in Sort}
    children = (next(spare[hole.sort], _SIMPLEST[hole.sort][0]) for hole in construct.holes)
    return Node(construct, tuple(children))


def _renamed(tree: Tree, old: str, new: str) -> Tree:
    if isinstance(tree, str):
        return re.sub(rf"\b{old}\b", new, tree)
    return Node(tree.construct, tuple(_renamed(child, old, new) for child in tree.children))


def _put(tree: Tree, place: Place, new: Tree) -> Tree:
    if not place:
        return new
    assert isinstance(tree, Node)
    at = place[0]
    child = _put(tree.children[at], place[1:], new)
    is_spliced = isinstance(child, Node) and not (tree.construct or child.construct)
    middle = child.children if isinstance(child, Node) and is_spliced else (child,)
    return Node(tree.construct, (*tree.children[:at], *middle, *tree.children[at + 1 :]))
