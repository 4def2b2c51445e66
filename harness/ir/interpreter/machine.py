"""Control flow: blocks, branches and calls."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from harness.ir import text as ir_text
from harness.ir.interpreter import floats, instructions, integers, runtime
from harness.ir.interpreter.floats import Operation
from harness.ir.interpreter.instructions import Frame, Scope, Step
from harness.ir.interpreter.module import Instruction, Module
from harness.ir.interpreter.syntax import POINTER, Tokens, Type, unquoted
from harness.ir.interpreter.trace import Trace
from harness.ir.interpreter.values import Declined, Node, Site, Trapped, Value, plain

# What IR that is not understood may cause.
_CONFUSION = (
    ArithmeticError,
    AttributeError,
    LookupError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
)


class Undefined(Declined):
    def __init__(self, symbol: str) -> None:
        super().__init__(f"it calls `{ir_text.readable(symbol)}`, which is not in the module")
        self.is_mangled = bool(ir_text.MANGLED.match(symbol))


def _refusal(error: Exception) -> Callable[..., Value]:
    def refuse(*_: Value) -> None:
        raise error.with_traceback(None)

    return refuse


@dataclass(eq=False)
class _Block:
    # Each with the slot of its result.
    steps: list[tuple[int, Step]] = field(default_factory=list)
    # It gives the next block, or None after putting what is returned in the frame's last slot.
    leave: Step = field(default_factory=lambda: _refusal(Trapped("it panics")))
    # For each block before it, the slots that its phis read and write.
    phis: dict["_Block", list[tuple[int, int]]] = field(default_factory=dict)


class Machine:
    def __init__(self, module: Module, host: Mapping[str, Operation]) -> None:
        """`host` has the functions that the module is linked with."""
        self.module = module
        self._functions = dict(host)

    def run(self, symbol: str, trace: Trace, *arguments: Value) -> Value:
        """Raises Declined or Trapped."""
        try:
            for constructor in self.module.constructors:
                self.callee(constructor, POINTER, ())(trace)
            unaliased = self.module.symbol(self.module.address(f"@{symbol}"))
            return self.callee(unaliased, POINTER, ())(trace, *arguments)
        except RecursionError:
            raise Declined("its calls nest too deeply") from None
        except _CONFUSION as error:
            raise Declined(f"it does not understand the IR ({error!r})") from error

    def callee(
        self, symbol: str, returns: Type, types: Sequence[Type], scope: Scope | None = None
    ) -> Operation:
        if found := self._functions.get(symbol) or runtime.replacement(symbol):
            return found
        if self.module.defines(symbol):
            return self._functions.setdefault(symbol, _Function(self, symbol).call)
        if scope and (found := runtime.external(symbol, returns, types, scope.implicit_site())):
            return found
        raise Undefined(symbol)


class _Function:
    """It is decoded when it is first called."""

    def __init__(self, machine: Machine, symbol: str) -> None:
        self._machine, self._symbol = machine, symbol
        self._entry: _Block | None = None

    def call(self, trace: Trace, *arguments: Value) -> Value:
        block = self._entry or self._decode()
        frame, depth = self._scope.template[:], len(trace.stack)
        frame[0], frame[1 : 1 + self._arity] = trace, [arguments[at] for at in range(self._arity)]
        if self._scope.definition.rules is not None:
            self._note_rule(trace, arguments)
        while True:
            trace.spend(len(block.steps) + 1)
            for slot, step in block.steps:
                frame[slot] = step(frame)
            if (following := block.leave(frame)) is None:
                break
            if following.phis:
                for slot, value in [(to, frame[of]) for of, to in following.phis[block]]:
                    frame[slot] = value
            block = following
        while len(trace.stack) > depth:
            trace.memory.free(trace.stack.pop())
        return frame[-1]

    @cached_property
    def _rule_spans(self) -> list[tuple[float, float, Site]]:
        module, rules = self._scope.module, self._scope.definition.rules or ()
        constants = {abs(number) for rule in rules for number in module.compared(rule, "fcmp")}
        ends = sorted({sign * x for x in (*constants, math.inf) if x == x for sign in (-1, 1)})
        return [(*span, self._scope.implicit_site()) for span in pairwise(ends)]

    def _note_rule(self, trace: Trace, arguments: Sequence[Value]) -> None:
        """The rule is not run. Its branches are taken to depend on where an argument lies."""
        trace.ruled.append(self._symbol)
        less, both = floats.comparison("olt"), integers.binary("and", 1)
        for x in arguments:
            for low, high, site in self._rule_spans if type(x) is Node else ():
                if type(x.value) is float:
                    trace.decide(site, both(less(low, x), less(x, high)))

    def _decode(self) -> _Block:
        definition = self._machine.module.definition(self._symbol)
        self._scope = Scope(self._machine.module, definition)
        self._arity = len([self._scope.slot(name) for name in definition.parameters])
        self._blocks = {label: _Block() for label in definition.blocks}
        for label, listed in definition.blocks.items():
            block = self._blocks[label]
            try:
                for instruction in listed if label in definition.returning else ():
                    self._add(block, instruction)
            except Declined as error:
                block.leave = _refusal(error)
            except _CONFUSION:
                block.leave = _refusal(self._tokens(instruction).unreadable())
        self._scope.fixed(None)
        self._entry = next(iter(self._blocks.values()))
        return self._entry

    def _tokens(self, instruction: Instruction) -> Tokens:
        tokens = self._machine.module.tokens(instruction.tokens)
        tokens.next()
        return tokens

    def _add(self, block: _Block, instruction: Instruction) -> None:
        scope, name = self._scope, instruction.opcode
        if name == "phi":
            self._phi(block, instruction)
        elif name in ("call", "invoke"):
            block.steps.append((scope.slot(instruction.result), self._call(instruction)))
        elif name not in ("ret", "br", "switch"):
            step = instructions.decode(scope, instruction)
            block.steps.append((scope.slot(instruction.result), step))
        if name == "ret":
            tokens = self._tokens(instruction)
            is_void = (of := tokens.type()).name == "void"
            slot = scope.fixed(None) if is_void else scope.operand(tokens, of)
            block.leave = lambda frame: frame.append(frame[slot])
        elif name in ("br", "switch", "invoke"):
            block.leave = self._branch(instruction)

    def _phi(self, block: _Block, instruction: Instruction) -> None:
        tokens, result = self._tokens(instruction), self._scope.slot(instruction.result)
        of = tokens.type()
        while tokens.accept("["):
            slot = self._scope.operand(tokens, of)
            block.phis.setdefault(self._blocks[unquoted(tokens.next())], []).append((slot, result))
            tokens.expect("]")
            tokens.accept(",")

    def _branch(self, instruction: Instruction) -> Step:
        scope, labels = self._scope, instruction.targets
        if len(labels) == 1:
            only = self._blocks[labels[0]]
            return lambda frame: only
        tokens, site = self._tokens(instruction), scope.site(instruction)
        of, slot = scope.typed(tokens)
        is_switch = instruction.opcode == "switch"
        ways = list(dict.fromkeys(labels)) if is_switch else labels[::-1]
        targets = [self._blocks[label] for label in ways]
        site.ways = frozenset(
            at for at, way in enumerate(ways) if way in scope.definition.returning
        )
        for at, label in enumerate(ways):
            if len({*scope.definition.sources[label]}) == 1:
                site.beyond[at] = [x.place for x in scope.definition.blocks[label] if x.place]
        if not is_switch:
            return lambda frame: targets[frame[0].decide(site, integers.truth(frame[slot]))]
        tokens.at, table = tokens.all.index("[") + 1, {}
        for label in labels[1:]:
            table[scope.module.typed_constant(tokens)[1]] = ways.index(label)
            tokens.at += len((",", "label", label))
        site.bits = of.bits
        site.cases = {0: next(n for n in range(len(table) + 1) if n not in table)}
        site.cases |= {way: number for number, way in table.items()}

        def switch(frame: Frame) -> _Block:
            way = table.get(plain(frame[slot]), 0)
            frame[0].decisions.append((site, way, integers.number(frame[slot])))
            return targets[way]

        return switch

    def _call(self, instruction: Instruction) -> Step:
        scope, machine, tokens = self._scope, self._machine, self._tokens(instruction)
        returns = tokens.type()
        if tokens.peek() == "asm":
            # `black_box` and its like.
            if '""' in tokens.all and returns.name == "void":
                return lambda frame: None
            raise Declined("it does not run assembly")
        if "metadata" in tokens.all and runtime.replacement(unquoted(tokens.peek())[1:]):
            return lambda frame: None
        target = scope.operand(tokens, POINTER)
        tokens.expect("(")
        types, slots, copied = [], [], {}
        for _ in tokens.items(")"):
            types.append(tokens.type())
            start = tokens.at
            slots.append(scope.operand(tokens, types[-1]))
            if "byval" in (attributes := tokens.all[start : tokens.at]):
                after = attributes[attributes.index("byval") + 2 :]
                copied[len(slots) - 1] = scope.module.tokens(after).type().size
        known: dict[int, Operation] = {}

        def resolve(address: int) -> Operation:
            if address not in known:
                known[address] = machine.callee(scope.module.symbol(address), returns, types, scope)
            return known[address]

        if scope.template[target] is not None and not copied:
            return instructions.applied(resolve(scope.template[target]), slots)

        def step(frame: Frame) -> Value:
            trace, arguments = frame[0], [frame[slot] for slot in slots]
            for at, size in copied.items():
                trace.stack.append(runtime.allocate(trace, size))
                arguments[at] = runtime.copy(trace, trace.stack[-1], arguments[at], size)
            return resolve(plain(frame[target]))(trace, *arguments)

        return step
