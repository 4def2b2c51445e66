"""What lies behind a function's pointers, judged by how it and its callees use them."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.base import limits
from harness.ir.interpreter import module as ir_module
from harness.ir.interpreter.module import Instruction
from harness.ir.interpreter.syntax import Kind, Type, scalar, unquoted
from harness.ir.interpreter.values import Declined
from harness.languages.llvm import calls, regions
from harness.languages.llvm.reading import CASTS, Operand, Program, leaves
from harness.languages.llvm.regions import Cell, Place, Region, point, unify
from harness.model.signatures import CannotDrive

_AGGREGATES = (Kind.STRUCT, Kind.ARRAY, Kind.VECTOR)
_COUNTING = re.compile("icmp|add|sub|mul|[su]div|[su]rem|[sz]ext|[su]itofp|switch")
_TYPE_TREE = re.compile(r"\[-1,(-?\d{1,9})\]:Float@(float|double)")
_COPY = re.compile(r"@(llvm\.)?mem(cpy|move)\b")
_CBLAS = re.compile(r"@cblas_(?:([sc])|[dz])")
_INPUT = re.compile(r"@(__isoc\d+_)?(f?scanf|f?read|f?getc|getchar|fgets|_ZNSi\w+)")
_FILL = re.compile(r"@(llvm\.)?memset\b")
_FREE = re.compile(r"@(free$|realloc$|_Zd[la]Pv)")
_READS_TEXT = re.compile(r"@(strn?len|strn?cmp|ato[fil])$")
_HARMLESS = re.compile(r"@(llvm\.(?!masked)|f?printf$|puts$|__assert)")
# The C library's functions that return through a pointer: to a float like the first, or an `int`.
_RETURNS_FLOAT = re.compile(r"@(modf|sincos)[fl]?$")
_RETURNS_INT = re.compile(r"@(frexp|remquo|lgamma)[fl]?(_r)?$")


@dataclass
class _Frame:
    """A function as one call uses it, so that a helper does not mix up its callers' types."""

    symbol: str
    caller: "_Frame | None"
    values: defaultdict[str, Cell] = field(default_factory=lambda: defaultdict(Cell))
    result: Cell = field(default_factory=Cell)


class Usage:
    """`given` has the functions that the test passes, by the position of their parameter."""

    def __init__(self, program: Program, symbol: str, given: Mapping[int, str]) -> None:
        self.program = program
        # False once something was not followed, after which any memory may have been written.
        self.is_complete = True
        # Something that it does, for which differences cannot judge its derivative.
        self.obstacle = ""
        self._globals: dict[str, Cell] = {}
        self._copies: list[tuple[Cell, Cell, int]] = []
        self._compared: list[tuple[Cell, Cell]] = []
        self._frame = top = _Frame(symbol, None)
        self._latest, self._pending = {symbol: top}, deque([top])
        self._steps = 0
        self.parameters = [top.values[name] for name in program.definition(symbol).parameters]
        self.result = top.result
        for at, function in given.items():
            unify(self.parameters[at], self._cell(function))
        while self._pending:
            self._frame = self._pending.popleft()
            self._walk()
        for target, source, size in [*self._copies, *reversed(self._copies), *self._copies]:
            regions.copy(source.place, target.place, size)
            regions.copy(target.place, source.place, size)

    def are_compared(self, first: Cell, second: Cell) -> bool:
        """As the two ends of a range are."""
        pair = {first.place.region, second.place.region}
        return any({a.place.region, b.place.region} == pair for a, b in self._compared)

    def _walk(self) -> None:
        definition = self.program.definition(self._frame.symbol)
        header = self.program.header(self._frame.symbol)
        for name, parameter in zip(definition.parameters, header.parameters, strict=True):
            self._of(replace(parameter, words=(*parameter.words, name)))
        for instruction in (step for block in definition.blocks.values() for step in block):
            self._steps += 1
            try:
                self._follow(instruction, self._cell(instruction.result or ""))
            except (Declined, CannotDrive, IndexError):
                self.is_complete = False

    def _cell(self, value: str) -> Cell:
        if value.startswith("@"):
            fresh = Cell(kind="ptr", target=Place(Region(symbol=value), 0))
            return self._globals.setdefault(value, fresh)
        return self._frame.values[value] if value.startswith("%") else Cell()

    def _of(self, operand: Operand) -> Cell:
        cell = self._describe(self._cell(operand.value), operand.type)
        if '"enzyme_type"' in operand.words:
            for offset, name in _TYPE_TREE.findall(" ".join(operand.words)):
                _hint(cell.place + max(0, int(offset)), self.program.spelt(name))
        return cell

    def _describe(self, cell: Cell, of: Type) -> Cell:
        if of.name == "ptr" or (of.kind in (Kind.FLOAT, Kind.FOREIGN) and of.size):
            cell.root.kind = cell.root.kind or of.name
        cell.root.is_bool |= of.name == "i1"
        if pointee := self.program.pointee(of):
            _hint(cell.place, pointee)
        return cell

    def _access(self, place: Place, of: Type, value: Cell) -> None:
        """`value` is loaded from there, or stored."""
        if of.kind not in _AGGREGATES:
            unify(place.cell(of.size), self._describe(value, of))
            return
        for at, leaf in leaves(of):
            self._access(place + at, leaf, (value.place + at).cell(leaf.size))

    def _follow(self, instruction: Instruction, result: Cell) -> None:
        opcode, program = instruction.opcode, self.program
        if opcode in ("call", "invoke"):
            return self._call(instruction, result)
        items = program.operands(instruction)
        if opcode in ("load", "store", "atomicrmw"):
            return self._move(
                instruction, program.operand(items[0]), program.operand(items[1]), result
            )
        if opcode == "getelementptr":
            return self._index(instruction, items, result)
        if opcode in ("extractvalue", "insertvalue"):
            return self._member(items, result)
        if opcode == "alloca":
            _hint(result.place, program.operand(items[0]).type)
        elif opcode == "phi":
            first = program.operand(items[0])
            for incoming in (first.words, *items[1:]):
                unify(self._describe(result, first.type), self._cell(unquoted(incoming[1])))
        elif opcode == "select":
            for item in items[1:3]:
                unify(result, self._of(program.operand(item)))
        elif opcode == "ret":
            unify(self._frame.result, self._of(program.operand(items[0])))
        elif opcode in CASTS:
            self._cast(opcode, program.operand(items[0]), program.operand(items[:2][-1]), result)
        elif opcode == "trunc" and items[1] == ["i1"]:
            self._of(program.operand(items[0])).root.is_bool = True
        elif _COUNTING.fullmatch(opcode):
            cells = [self._of(program.operand(items[0]))]
            cells += [self._cell(unquoted(item[0])) for item in items[1:2]]
            for cell in cells:
                cell.root.counted = True
            if opcode in ("icmp", "sub"):
                self._compared.append((cells[0], cells[1]))
        return None

    def _move(self, step: Instruction, first: Operand, second: Operand, result: Cell) -> None:
        address, value = (first, second) if step.opcode == "atomicrmw" else (second, first)
        place = self._of(address).place
        cell = result if step.opcode == "load" else self._of(value)
        self._access(place, value.type, cell)
        if step.opcode != "load":
            place.root.region.fates.add("written")
        # The optimiser moves a float that is only copied as an integer.
        if (named := scalar(self.program.accessed_as(step))) and named.size == value.type.size:
            self._describe(place.cell(named.size), named)
        cell.root.is_bool |= value.type.name == "i8" and "!range" in step.tokens

    def _cast(self, opcode: str, source: Operand, target: Operand, result: Cell) -> None:
        cell = self._of(source)
        if source.type.kind in _AGGREGATES or target.type.kind in _AGGREGATES:
            return
        if opcode == "inttoptr" and not cell.root.target and not self._is_moved(source.value):
            self.is_complete = False  # an address that was computed
        unify(self._describe(result, target.type), cell)

    def _is_moved(self, value: str) -> bool:
        blocks = self.program.definition(self._frame.symbol).blocks.values()
        return all(step.opcode == "load" for b in blocks for step in b if step.result == value)

    def _index(self, step: Instruction, items: Sequence[list[str]], result: Cell) -> None:
        pointee, base, *indices = (
            self.program.operand(item) for item in items if item[0][0] != "!"
        )
        place = self._of(base).place
        offset, strides = ir_module.path(pointee.type, [index.number for index in indices])
        _hint(place, pointee.type)
        place.region.runs |= {(place.offset + offset, stride) for stride in strides if stride}
        for index in indices:
            self._of(index).root.counted = True
        if pointee.type.kind is Kind.STRUCT and len(indices) == 2 and step.result:
            # LLVM tells two values of one name apart by a number. A library's fields begin with _.
            stem = step.result.rstrip("0123456789")
            if (name := stem if stem in self._frame.values else step.result)[1:2] != "_":
                place.region.names.setdefault(place.offset + offset, name[1:])
        point(result, place + offset)
        result.root.kind = "ptr"

    def _member(self, items: Sequence[list[str]], result: Cell) -> None:
        whole, *inserted = (self.program.operand(i) for i in items if len(i) > 1 and i[0][0] != "!")
        of, offset = whole.type, 0
        for index in (int(item[0]) for item in items if item[0].isdigit()):
            offset += of.offsets[index] if of.kind is Kind.STRUCT else index * of.members[0].size
            of = of.members[index if of.kind is Kind.STRUCT else 0]
        if inserted:
            unify(result, self._of(whole))
            self._access(result.place + offset, of, self._of(inserted[0]))
        else:
            self._access(self._of(whole).place + offset, of, result)

    def _call(self, instruction: Instruction, result: Cell) -> None:
        callee, operands = self.program.call(instruction)
        code = self._cell(callee.value).place.region
        cells = [self._of(operand) for operand in operands]
        if self.program.defines(code.symbol[1:]):
            unify(result, self._enter(code.symbol[1:], cells).result)
        elif "__enzyme_iter" in code.symbol:
            self.obstacle = "`__enzyme_iter` makes its derivative that of a longer loop"
        elif "__enzyme_" in code.symbol:
            self._differentiate(instruction)
        else:
            code.fates.add("called")
            self._leave(code.symbol, operands, cells, callee.type, result)

    def _enter(self, symbol: str, arguments: Sequence[Cell]) -> _Frame:
        frame: _Frame | None = self._frame
        while frame and frame.symbol != symbol:
            frame = frame.caller
        if not frame and self._steps > limits.POINTER_USAGE_INSTRUCTIONS:
            frame = self._latest.get(symbol)
        if not frame:
            frame = self._latest[symbol] = _Frame(symbol, self._frame)
            self._pending.append(frame)
        for name, cell in zip(self.program.definition(symbol).parameters, arguments, strict=False):
            unify(frame.values[name], cell)
        return frame

    def _differentiate(self, instruction: Instruction) -> None:
        """A derivative within the function uses each shadow as its own function uses the value."""
        for call in calls.within(self.program, self._frame.symbol):
            if call.instruction is instruction:
                self.is_complete = False
                arguments = calls.asked(self.program, call).arguments
                self._enter(call.primal, [self._of(argument.value) for argument in arguments])
                self._copies += [
                    (self._of(shadow), self._of(argument.value), 0)
                    for argument in arguments
                    for shadow in argument.shadows
                ]
                for argument in arguments:
                    for shadow in argument.shadows:
                        _span(self._of(shadow).place, 0, "written")

    def _leave(
        self, symbol: str, given: Sequence[Operand], cells: Sequence[Cell], of: Type, result: Cell
    ) -> None:
        """A call to what the module does not define."""
        pointers = [c for c, one in zip(cells, given, strict=True) if one.type.name == "ptr"]
        if _INPUT.fullmatch(symbol):
            self.obstacle = f"it reads input, with {symbol[1:]}"
        elif _COPY.match(symbol) or _FILL.match(symbol):
            size = given[2].number or 0
            _span(cells[0].place, size, "written")
            if _COPY.match(symbol):
                _span(cells[1].place, size)
                self._copies.append((cells[0], cells[1], size))
        elif _FREE.match(symbol):
            pointers[0].place.region.fates.add("freed")
        elif symbol.startswith("@llvm.masked.load"):
            self._access(pointers[0].place, of, result)
        elif symbol.startswith("@llvm.masked.store"):
            self._store(pointers[0], given[0].type)
        elif _RETURNS_FLOAT.match(symbol) or _RETURNS_INT.match(symbol):
            kind = given[0].type if _RETURNS_FLOAT.match(symbol) else scalar("i32")
            assert kind
            for pointer in pointers:
                self._store(pointer, kind)
        elif _READS_TEXT.match(symbol):
            for pointer in pointers:
                pointer.place.cell(1).root.counted = True
                pointer.place.region.runs.add((pointer.place.offset, 1))
        elif not _HARMLESS.match(symbol):
            for pointer in pointers:
                _span(pointer.place, 0, "written")
                if real := _CBLAS.match(symbol):
                    _hint(pointer.place, self.program.spelt("float" if real[1] else "double"))

    def _store(self, pointer: Cell, of: Type) -> None:
        self._access(pointer.place, of, Cell())
        pointer.place.region.fates.add("written")


def _hint(place: Place, of: Type) -> None:
    place.region.hints.add((place.offset, of))


def _span(place: Place, size: int, *fates: str) -> None:
    place.region.spans.add((place.offset, size))
    place.region.fates.update(fates)
