"""From the instructions that compute a value to closures over a frame.

A frame is a list: the trace, and then a slot for each register and each constant.
"""

from collections.abc import Callable, Sequence

from harness.ir.interpreter import floats, integers, intrinsics, memory, runtime
from harness.ir.interpreter.floats import Operation
from harness.ir.interpreter.module import Definition, Instruction, Module, is_operand, path
from harness.ir.interpreter.syntax import Kind, Tokens, Type, unquoted
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import Declined, Node, Site, Value, plain, signed

Frame = list[Value]
Step = Callable[[Frame], Value]
_ADDRESSES = 1 << 64
_TABLE = 32
_PREDICATES = {sign + name for sign in ("", "o", "u", "s") for name in integers.RELATIONS}
_PREDICATES |= {"ord", "uno", "true", "false"}
_BOTH, _EITHER = integers.binary("and", 1), integers.binary("or", 1)


class Scope:
    """The slots of one function."""

    def __init__(self, module: Module, definition: Definition) -> None:
        self.module, self.definition = module, definition
        self.template: Frame = [None]
        self._slots: dict[str, int] = {}
        self._sources = {
            each.result: each for block in definition.blocks.values() for each in block
        }

    def slot(self, register: str | None) -> int:
        if register is None:
            return self.fixed(None)
        if register not in self._slots:
            self._slots[register] = self.fixed(None)
        return self._slots[register]

    def fixed(self, value: Value) -> int:
        self.template.append(value)
        return len(self.template) - 1

    def operand(self, tokens: Tokens, of: Type) -> int:
        while not is_operand(tokens.peek()):
            tokens.skip_attribute()
        if tokens.peek()[0] == "%":
            slot = self.slot(unquoted(tokens.next()))
        else:
            slot = self.fixed(self.module.constant(tokens, of))
        tokens.accept(",")
        return slot

    def typed(self, tokens: Tokens) -> tuple[Type, int]:
        of = tokens.type()
        return of, self.operand(tokens, of)

    def implicit_site(self) -> Site:
        return Site(self.definition.symbol, is_implicit=True)

    def site(self, instruction: Instruction) -> Site:
        """Of a branch, a switch or a select."""
        condition = next((unquoted(word) for word in instruction.tokens if word[0] == "%"), "")
        located = (instruction, self._sources.get(condition, instruction))
        places = tuple(each.place for each in located if each.place)
        return Site(self.definition.symbol, instruction.offset, places)


def applied(operation: Operation, slots: Sequence[int]) -> Step:
    if len(slots) == 1:
        (only,) = slots
        return lambda frame: operation(frame[0], frame[only])
    return lambda frame: operation(frame[0], *[frame[slot] for slot in slots])


def decode(scope: Scope, instruction: Instruction) -> Step:
    tokens = scope.module.tokens(instruction.tokens)
    name = tokens.next()
    if name in intrinsics.OPERATORS or name in ("icmp", "fcmp", "frem"):
        return _binary(scope, tokens, name)
    if name in intrinsics.CASTS:
        of, slot = scope.typed(tokens)
        return applied(intrinsics.cast(name, of, tokens.type(), scope.implicit_site()), [slot])
    if name == "select":
        return _select(scope, tokens, scope.site(instruction))
    if name not in _OTHERS:
        raise Declined(f"it does not know `{name}`")
    return _OTHERS[name](scope, tokens)


def _binary(scope: Scope, tokens: Tokens, name: str) -> Step:
    of = tokens.type()
    x, y = scope.operand(tokens, of), scope.operand(tokens, of)
    if name == "frem":
        remainder = floats.known("fmod", of.lane, scope.implicit_site())
        return applied(intrinsics.by_lane(remainder, of), [x, y])
    if name.endswith("cmp"):
        predicate = next(word for word in tokens.all[1:] if word in _PREDICATES)
        is_float = name == "fcmp"
        apply = (
            floats.comparison(predicate)
            if is_float
            else integers.comparison(predicate, of.lane.bits)
        )
    else:
        apply = intrinsics.operator(name, of.lane)
    if of.kind is Kind.VECTOR:
        return lambda frame: list(map(apply, frame[x], frame[y]))
    return lambda frame: apply(frame[x], frame[y])


def _select(scope: Scope, tokens: Tokens, site: Site) -> Step:
    (conditions, c), (of, x), (_, y) = (scope.typed(tokens) for _ in range(3))

    def choose(trace: Trace, condition: Value, one: Value, other: Value) -> Value:
        return trace.select(site, integers.truth(condition), one, other)

    is_logic = of.lane.bits == 1 and conditions == of
    return applied(intrinsics.by_lane(_select_truth if is_logic else choose, conditions), [c, x, y])


def _select_truth(trace: Trace, condition: Value, one: Value, other: Value) -> Value:
    """`&&` or `||`, which another instruction acts on."""
    if other == 0:
        return _BOTH(condition, one)
    if one == 1:
        return _EITHER(condition, other)
    opposite = integers.negation(integers.truth(condition))
    return _EITHER(_BOTH(condition, one), _BOTH(opposite, other))


def _negate(scope: Scope, tokens: Tokens) -> Step:
    of, x = scope.typed(tokens)
    narrow = floats.is_f32(of.lane)
    return applied(intrinsics.by_lane(lambda trace, v: floats.scaled(v, -1.0, narrow), of), [x])


def _alloca(scope: Scope, tokens: Tokens) -> Step:
    size = tokens.type().size
    has_count = tokens.accept(",") and tokens.peek().startswith("i")
    count = scope.typed(tokens)[1] if has_count else scope.fixed(1)

    def step(frame: Frame) -> int:
        frame[0].stack.append(address := runtime.allocate(frame[0], size * plain(frame[count])))
        return address

    return step


def _load(scope: Scope, tokens: Tokens) -> Step:
    of = tokens.type()
    size, (_, at) = memory.stored_size(of), scope.typed(tokens)
    site = scope.implicit_site()

    def step(frame: Frame) -> Value:
        trace, address = frame[0], frame[at]
        loaded = trace.memory.read(plain(address), size)
        if type(address) is Node:
            _note_index(trace, site, address, size)
        return memory.decode(of, *loaded)

    return step


def _note_index(trace: Trace, site: Site, address: Node, size: int) -> None:
    """An index into a small table is a switch."""
    offset = address.value % (1 << memory.OFFSET_BITS)
    if not site.cases:
        count = trace.memory.size(address.value) // size
        site.cases = {way: way * size for way in range(count if count <= _TABLE else 1)}
        site.ways, site.bits = frozenset(site.cases), 64
    if offset // size in site.ways:
        trace.decisions.append((site, offset // size, Node(offset, [(address, 1.0)])))


def _store(scope: Scope, tokens: Tokens) -> Step:
    (of, x), (_, at) = scope.typed(tokens), scope.typed(tokens)
    return lambda frame: frame[0].memory.write(plain(frame[at]), *memory.encode(of, frame[x]))


def _exchange(scope: Scope, tokens: Tokens) -> Step:
    """`atomicrmw` and `cmpxchg`, in a program of one thread."""
    name = tokens.all[1 + (tokens.all[1] == "volatile")] if tokens.all[0] == "atomicrmw" else ""
    (_, at), (of, x) = scope.typed(tokens), scope.typed(tokens)
    if name not in ("", "xchg", *intrinsics.OPERATORS):
        raise tokens.unreadable()
    combine = intrinsics.operator(name, of) if name in intrinsics.OPERATORS else None
    new = x if name else scope.typed(tokens)[1]

    def step(frame: Frame) -> Value:
        address = plain(frame[at])
        old = memory.decode(of, *frame[0].memory.read(address, memory.stored_size(of)))
        if is_written := bool(name) or plain(old) == plain(frame[x]):
            value = combine(old, frame[x]) if combine else frame[new]
            frame[0].memory.write(address, *memory.encode(of, value))
        return old if name else [old, int(is_written)]

    return step


def _element_pointer(scope: Scope, tokens: Tokens) -> Step:
    pointee, (of, base), indices = tokens.type(), scope.typed(tokens), []
    while tokens.peek()[0] not in "!\n":
        indices.append(scope.typed(tokens))
    if any(kind.kind is Kind.VECTOR for kind, _ in ((of, base), *indices)):
        raise Declined("it does not know vectors of pointers")
    known = [scope.template[slot] for _, slot in indices]
    signs = [n and signed(n, kind.bits) for n, (kind, _) in zip(known, indices, strict=True)]
    offset, strides = path(pointee, signs)
    unknown = [(slot, kind.bits) for kind, slot in indices if scope.template[slot] is None]
    terms = list(zip(unknown, strides, strict=True))

    def step(frame: Frame) -> Value:
        start = frame[base]
        address, edges = plain(start) + offset, [(start, 1.0)] if type(start) is Node else []
        for (slot, bits), stride in terms:
            if type(index := frame[slot]) is not int:
                edges += [(index, stride)] if type(index) is Node else []
                index = index.value
            address += stride * signed(index, bits)
        return Node(address % _ADDRESSES, edges) if edges else address % _ADDRESSES

    return step


def _indices(tokens: Tokens) -> list[int]:
    rest = tokens.all[tokens.at :]
    return [int(word) for word in rest if word.isdigit()]


def _extract_value(scope: Scope, tokens: Tokens) -> Step:
    (_, whole), indices = scope.typed(tokens), _indices(tokens)

    def step(frame: Frame) -> Value:
        part = frame[whole]
        for index in indices:
            part = part[index]
        return part

    return step


def _with(whole: Value, indices: Sequence[int], part: Value) -> Value:
    if not indices:
        return part
    changed = list(whole)
    changed[indices[0]] = _with(changed[indices[0]], indices[1:], part)
    return changed


def _insert_value(scope: Scope, tokens: Tokens) -> Step:
    (_, whole), (_, part), indices = scope.typed(tokens), scope.typed(tokens), _indices(tokens)
    return lambda frame: _with(frame[whole], indices, frame[part])


def _operands(scope: Scope, tokens: Tokens, count: int) -> list[int]:
    return [scope.typed(tokens)[1] for _ in range(count)]


def _shuffle(trace: Trace, x: Value, y: Value, mask: Value) -> Value:
    both = x + y
    return [both[at] for at in mask]


_OTHERS: dict[str, Callable[[Scope, Tokens], Step]] = {
    "fneg": _negate,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "atomicrmw": _exchange,
    "cmpxchg": _exchange,
    "fence": lambda scope, tokens: lambda frame: None,
    "getelementptr": _element_pointer,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
    "freeze": lambda scope, tokens: applied(lambda trace, x: x, _operands(scope, tokens, 1)),
    "shufflevector": lambda scope, tokens: applied(_shuffle, _operands(scope, tokens, 3)),
    "extractelement": lambda scope, tokens: applied(
        lambda trace, x, at: x[plain(at) % len(x)], _operands(scope, tokens, 2)
    ),
    "insertelement": lambda scope, tokens: applied(
        lambda trace, x, part, at: _with(x, [plain(at) % len(x)], part), _operands(scope, tokens, 3)
    ),
}
