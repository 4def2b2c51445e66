"""IR that moves a value between memory and the host's numbers, for either kind of pointer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.languages.llvm import shapes
from harness.languages.llvm.shapes import Range, Struct, Sum, bytes_of
from harness.model.signatures import Array, Opaque, Pointer, Scalar, Slice, Type

_UNUSED_BYTES = 4096
_FLOAT_CASTS = {"float": ("fptrunc", "fpext"), "double": ("bitcast", "bitcast")}
_FLOAT_CASTS |= dict.fromkeys(("x86_fp80", "fp128"), ("fpext", "fptrunc"))


@dataclass(frozen=True)
class Held:
    """A value in memory."""

    type: Type
    address: str
    # A list of the buffers that were made for it. The function may overwrite its pointers to them.
    # Without one, as for a result, its pointers are followed.
    buffers: str = ""


class Body:
    """The instructions of one function. Every address is a pointer to bytes."""

    def __init__(self, opaque: bool) -> None:
        self._opaque = opaque
        self.byte_pointer = self.pointer_to("i8")
        self.lines: list[str] = []
        self._block = self._label()
        self._cursor = self.allocate(self.byte_pointer)
        # The end of the latest sequence, in the values and in each lane of shadows.
        self._ends: dict[int, str] = {}

    def pointer_to(self, spelling: str) -> str:
        return "ptr" if self._opaque else f"{spelling}*"

    def add(self, instruction: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def allocate(self, spelling: str) -> str:
        address = self.add(f"alloca {spelling}, align 64")
        return self._cast(address, self.pointer_to(spelling), self.byte_pointer)

    def typed(self, address: str, spelling: str) -> str:
        return self._cast(address, self.byte_pointer, self.pointer_to(spelling))

    def load(self, spelling: str, address: str, how: str = "") -> str:
        pointer = f"{self.pointer_to(spelling)} {self.typed(address, spelling)}"
        return self.add(f"load {how}{spelling}, {pointer}, align 1")

    def store(self, spelling: str, value: str, address: str) -> None:
        pointer = f"{self.pointer_to(spelling)} {self.typed(address, spelling)}"
        self.do(f"store {spelling} {value}, {pointer}, align 1")

    def after(self, address: str, distance: int | str) -> str:
        step = f"getelementptr i8, {self.byte_pointer} {address}, i64 {distance}"
        return self.add(step) if distance else address

    def take(self, of: Type, spelling: str, lane: int = -1) -> Held:
        """Into a new variable of the type `spelling`."""
        held = Held(of, self.allocate(spelling), self.allocate(self.byte_pointer))
        self.store(self.byte_pointer, held.buffers, self._cursor)
        if isinstance(of, Opaque) and of.spelling.startswith("@"):
            self.store(spelling, of.spelling, held.address)
        else:
            self._take(of, held.address, lane)
        return held

    def fill(self, of: Type, address: str) -> None:
        """Takes a value that holds no pointer."""
        self._take(of, address, -1)

    def give(self, held: Held) -> None:
        if held.buffers:
            self.store(self.byte_pointer, held.buffers, self._cursor)
        if isinstance(held.type, Sum):
            total = ["0.0"]
            for address, leaf in self._scalars(held.type.parts, held.address):
                total.append(self.add(f"fadd double {total[-1]}, {self._number(leaf, address)}"))
            self._emit(total[-1])
        else:
            self._give(held.type, held.address, bool(held.buffers))

    def _scalars(self, of: Type, address: str) -> Iterator[tuple[str, Scalar]]:
        if isinstance(of, Scalar):
            yield address, of
        elif isinstance(of, Array):
            for at in range(of.length):
                yield from self._scalars(of.element, self.after(address, at * bytes_of(of.element)))
        elif isinstance(of, Struct):
            for (_, field), offset in zip(of.fields, of.offsets, strict=True):
                yield from self._scalars(field, self.after(address, offset))

    def _take(self, of: Type, address: str, lane: int) -> None:
        if isinstance(of, Scalar):
            spelt = shapes.spelling(of)
            cast = _FLOAT_CASTS[spelt][0] if spelt in _FLOAT_CASTS else "fptosi"
            cast = "fptoui" if of.name == "bool" else cast
            self.store(spelt, self.add(f"{cast} double {self._next()} to {spelt}"), address)
        elif isinstance(of, Slice | Pointer):
            element = of.element if isinstance(of, Slice) else of.target
            count = (
                self.add(f"fptosi double {self._next()} to i64") if isinstance(of, Slice) else "1"
            )
            size = self.add(f"mul i64 {count}, {bytes_of(element)}")
            self.store(self.byte_pointer, buffer := self._buffer(size), address)
            self._remember(buffer, count)
            self._each(element, buffer, count, lambda at: self._take(element, at, lane))
            self._ends[lane] = self.after(buffer, size)
            if isinstance(of, Range):
                self.store(self.byte_pointer, self._ends[lane], self.after(address, 8))
        elif of == shapes.END:
            self.store(self.byte_pointer, self._ends[lane], address)
        elif isinstance(of, Opaque):
            value = self._buffer(str(_UNUSED_BYTES)) if of == shapes.UNUSED else "null"
            if of != shapes.SKIPPED:
                self.store(self.byte_pointer, value, address)
        else:
            self._parts(of, address, lambda part, at: self._take(part, at, lane))

    def _give(self, of: Type, address: str, is_listed: bool) -> None:
        if isinstance(of, Scalar):
            self._emit(self._number(of, address))
        elif isinstance(of, Slice | Pointer):
            element = of.element if isinstance(of, Slice) else of.target
            buffer, count = (
                self._recall() if is_listed else (self.load(self.byte_pointer, address), "1")
            )
            if isinstance(of, Slice):
                self._emit(self.add(f"sitofp i64 {count} to double"))
            self._each(element, buffer, count, lambda at: self._give(element, at, is_listed))
        else:
            self._parts(of, address, lambda part, at: self._give(part, at, is_listed))

    def _parts(self, of: Type, address: str, visit: Callable[[Type, str], None]) -> None:
        if isinstance(of, Array):
            self._each(of.element, address, str(of.length), lambda at: visit(of.element, at))
        elif isinstance(of, Struct):
            for (_, field), offset in zip(of.fields, of.offsets, strict=True):
                visit(field, self.after(address, offset))

    def _each(self, element: Type, start: str, count: str, visit: Callable[[str], None]) -> None:
        if count == "1":
            visit(start)
            return
        with self._loop(count) as index:
            visit(self.after(start, self.add(f"mul i64 {index}, {bytes_of(element)}")))

    @contextmanager
    def _loop(self, count: str) -> Iterator[str]:
        before, head = self._block, f"%b{len(self.lines) + 1}"
        self.do(f"br label {head}")
        self._label()
        index = self.add("phi")
        phi = len(self.lines) - 1
        more = self.add(f"icmp slt i64 {index}, {count}")
        self.do(f"br i1 {more}, label %b{len(self.lines) + 1}, label {head}.done")
        self._block = self._label()
        yield index
        following = self.add(f"add i64 {index}, 1")
        self.lines[phi] += f" i64 [ 0, {before} ], [ {following}, {self._block} ]"
        self.do(f"br label {head}")
        self._block = self._label(f"{head[1:]}.done")

    def _label(self, name: str = "") -> str:
        self.lines.append(f"{name or f'b{len(self.lines)}'}:")
        return f"%{self.lines[-1][:-1]}"

    def _remember(self, buffer: str, count: str) -> None:
        link = self.allocate("[3 x i64]")
        self.store(self.byte_pointer, link, self.load(self.byte_pointer, self._cursor))
        self.store(self.byte_pointer, link, self._cursor)
        self.store(self.byte_pointer, buffer, self.after(link, 8))
        self.store("i64", count, self.after(link, 16))

    def _recall(self) -> tuple[str, str]:
        link = self.load(self.byte_pointer, self.load(self.byte_pointer, self._cursor))
        self.store(self.byte_pointer, link, self._cursor)
        buffer = self.load(self.byte_pointer, self.after(link, 8))
        return buffer, self.load("i64", self.after(link, 16))

    def _cast(self, value: str, source: str, target: str) -> str:
        return value if source == target else self.add(f"bitcast {source} {value} to {target}")

    def _buffer(self, size: str) -> str:
        return self.add(f"call {self.byte_pointer} @gradcheck_buffer(i64 {size})")

    def _next(self) -> str:
        return self.add("call double @gradcheck_take()")

    def _emit(self, number: str) -> None:
        self.do(f"call void @gradcheck_give(double {number})")

    def _number(self, of: Scalar, address: str) -> str:
        """Volatile, or the optimiser could take a write that was forbidden for none."""
        value = self.load(spelt := shapes.spelling(of), address, "volatile ")
        cast = _FLOAT_CASTS[spelt][1] if spelt in _FLOAT_CASTS else "sitofp"
        return self.add(f"{'uitofp' if of.name == 'bool' else cast} {spelt} {value} to double")
