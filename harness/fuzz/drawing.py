"""From a seed and a number to a program. Nothing else bears on what is drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from harness.fuzz import grammar
from harness.fuzz.grammar import CONSTRUCTS, CORE, Construct, Hole, Node, Scope, Sight, Sort, Tree
from harness.fuzz.programs import SEQUENCES, Program

# So many programs in a row have one opt level, and go through rustc together.
BATCH = 48
_SPECIAL = [c for c in CONSTRUCTS.values() if c not in CORE]
_FAMILY_SIZES = Counter(construct.family for construct in _SPECIAL)
_ON_STACK = [c for c in _SPECIAL if c.family not in ("vec", "box")]
# The first batches hold each construct alone. After them, every so many programs do.
FIRST_BATCHES = -(-len(_SPECIAL) // BATCH)
_ALONE_EVERY = 6
# Debug builds are mostly refused, so they get a smaller share.
LEVELS = "3023132032"
_CONSTANTS = ("0.3f64", "-0.6f64", "1.1f64", "2.0f64", "0.0f64", "1.0f64")


def program(seed: int, number: int) -> Program:
    random = Random(f"{seed}/{number}")
    batch = number // BATCH
    if batch < FIRST_BATCHES:
        return _alone(random, _shuffled(seed)[number % len(_SPECIAL)], "3")
    level = LEVELS[(batch - FIRST_BATCHES + 1) % len(LEVELS)]
    if number % _ALONE_EVERY == 0:
        return _alone(random, random.choice(_SPECIAL), level)
    return _mixed(random, level)


@cache
def _shuffled(seed: int) -> list[Construct]:
    return Random(seed).sample(_SPECIAL, len(_SPECIAL))


def _alone(random: Random, construct: Construct, level: str) -> Program:
    writes = any(hole.sort is Sort.MUTABLE_SLICE for hole in construct.holes)
    sequence = random.choice(SEQUENCES[::2]) if writes else SEQUENCES[0]
    drawer = _Drawer(random, (), ("x",), ("x",) if "mut" in sequence else ("r",), ("a",))
    node = drawer.node(construct, Scope(), 1)
    if construct.sort is Sort.CONDITION:
        node = Node(CONSTRUCTS["branch.if"], (node, "a", _sum(random, ["a", "v"])))
    if construct.sort is not Sort.STATEMENT:
        node = Node(CONSTRUCTS["assign.mul"], ("s", node))
    return Program(_body(random, [node]), level, sequence)


def _mixed(random: Random, level: str) -> Program:
    """Each program uses a few constructs, often. That finds more than using all of them, rarely."""
    has_heap, has_constants = random.random() < 0.2, random.random() < 0.2
    pool = _SPECIAL if has_heap else _ON_STACK
    chosen = [
        _pick_by_family(random, [c for c in pool if (c.sort is Sort.STATEMENT) is is_statement])
        for is_statement in (False, True)
        for _ in range(random.randint(1, 3))
    ]
    sequence = random.choice(SEQUENCES)
    local = random.choice([("q",), ("r",)] if has_heap else [(), ("r",)])
    drawer = _Drawer(
        random,
        chosen,
        slices=("x", "x", *local, *["w"] * has_constants),
        mutable_slices=(*local, *["x", "x"] * ("mut" in sequence)) or ("r",),
        floats=("a", *["c"] * has_constants),
    )
    statements = [drawer.statement(Scope(), 3) for _ in range(random.randint(1, 3))]
    return Program(
        _body(random, statements),
        level,
        sequence,
        is_f32=random.random() < 0.15,
        width=random.choice([1] * 12 + [2, 3, 4]),
        constant=random.choice([""] * 10 + ["x", "a"]),
        stores=random.random() < 0.15,
        drops_result=random.random() < 0.15,
    )


def _pick_by_family(random: Random, constructs: Sequence[Construct]) -> Construct:
    """A large family, such as libm, weighs more than a small one, but not in proportion."""
    return random.choices(constructs, [60 // _FAMILY_SIZES[c.family] + 6 for c in constructs])[0]


def _body(random: Random, statements: Sequence[Tree]) -> Node:
    block = Node(None, tuple(statements))
    named = grammar.words(grammar.text(block))
    terms = [term for name, state in grammar.STATE.items() if name in named for term in state.terms]
    return Node(grammar.BODY, (block, _sum(random, terms or ["a"])))


def _sum(random: Random, terms: Sequence[str]) -> Tree:
    if len(terms) == 1:
        return terms[0]
    operator = CONSTRUCTS[random.choice(["arith.add", "arith.sub", "arith.mul"])]
    half = len(terms) // 2
    return Node(operator, (_sum(random, terms[:half]), _sum(random, terms[half:])))


@dataclass(frozen=True)
class _Drawer:
    random: Random
    # Used beside the core.
    chosen: Sequence[Construct]
    slices: Sequence[str]
    mutable_slices: Sequence[str]
    floats: Sequence[str]

    def node(self, construct: Construct, scope: Scope, depth: int) -> Node:
        children = (self._fill(hole, scope.enter(hole), depth - 1) for hole in construct.holes)
        return Node(construct, tuple(children))

    def statement(self, scope: Scope, depth: int) -> Node:
        construct = self._pick(Sort.STATEMENT, scope, only_core=depth <= 0)
        return self.node(construct, scope, depth if depth > 0 else 2)

    def _pick(self, sort: Sort, scope: Scope, *, only_core: bool = False) -> Construct:
        special, core = (
            [c for c in group if c.sort is sort and scope.admits(c) and c.name != "slice.index"]
            for group in (self.chosen, CORE)
        )
        is_special = special and not only_core and self.random.random() < 0.6
        return self.random.choice(special if is_special else core)

    def _fill(self, hole: Hole, scope: Scope, depth: int) -> Tree:
        choice = self.random.choice
        match hole.sort:
            case Sort.CONSTANT:
                return choice(_CONSTANTS)
            case Sort.VARIABLE:
                return choice("ssv")
            case Sort.SLICE:
                return choice(self.slices)
            case Sort.MUTABLE_SLICE:
                return choice(self.mutable_slices)
            case Sort.INDEX:
                return self._index(scope)
            case Sort.CONDITION:
                return self.node(self._pick(Sort.CONDITION, scope), scope, min(depth, 1))
            case Sort.BLOCK:
                count = choice((1, 1, 2))
                return Node(None, tuple(self.statement(scope, depth) for _ in range(count)))
        return self._float(scope, depth)

    def _index(self, scope: Scope) -> str:
        bound = [name for name in grammar.INDICES if name in scope.names]
        if bound and self.random.random() < 0.7:
            return self.random.choice([*bound, f"3 - {bound[0]}"])
        is_closed = scope.sight is Sight.OWN_NAMES
        return self.random.choice(["0", "1", "3", *([] if is_closed else ["n", "n", "n", "3 - n"])])

    def _float(self, scope: Scope, depth: int) -> Tree:
        chance, choice = self.random.random, self.random.choice
        if depth > 0 and chance() < 0.7:
            return self.node(self._pick(Sort.FLOAT, scope), scope, depth)
        bound = [name for name in grammar.FLOATS if name in scope.names]
        if scope.sight is Sight.OWN_NAMES or (bound and chance() < 0.65):
            return choice(bound)
        if chance() < 0.1:
            return choice(_CONSTANTS)
        if scope.sight is Sight.NO_SLICES or chance() < 0.55:
            return choice([*self.floats, *"ssv"])
        return self.node(CONSTRUCTS["slice.index"], scope, 0)
