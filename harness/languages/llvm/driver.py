"""Adding entries to a .ll test. `model` describes what each takes and gives."""

from collections.abc import Sequence

from harness.languages.linking import without_main as without_main
from harness.languages.llvm.source import ACTIVITIES, TYPES, Site, Source
from harness.model.signatures import Derivative, Function, Mode, Scalar, Type, entry_symbol
from harness.pipelines import respell

_SPELLINGS = {rust: llvm for llvm, rust in TYPES.items()}
_MARKERS = {activity: marker for marker, activity in ACTIVITIES.items()}


def write(source: Source, functions: Sequence[Function]) -> bytes:
    """The test with entries, numbered through each function and then its derivatives."""
    opaque = respell.uses_opaque_pointers(source.code.encode())
    lines = [
        source.code,
        "declare double @gradcheck_take()",
        "declare void @gradcheck_give(double)",
    ]
    number = 0
    for function in functions:
        for derivative in (None, *function.derivatives):
            entry = _Entry(function, source.sites[function.name])
            if derivative:
                lines.append(entry.differentiate(derivative, number, opaque))
            else:
                entry.evaluate()
            lines += [f"define void @{entry_symbol(number)}() {{", *entry.lines, "  ret void", "}"]
            number += 1
    cases = " ".join(f"i32 {at}, label %entry{at}" for at in range(number))
    lines += ["define void @gradcheck_dispatch(i32 %number) {"]
    lines += [f"  switch i32 %number, label %none [ {cases} ]", "none:", "  ret void"]
    for at in range(number):
        lines += [f"entry{at}:", f"  call void @{entry_symbol(at)}()", "  ret void"]
    return "\n".join([*lines, "}", ""]).encode()


def _spelt(of: Type) -> str:
    assert isinstance(of, Scalar)
    return _SPELLINGS[of.name]


class _Entry:
    def __init__(self, function: Function, site: Site) -> None:
        self.lines: list[str] = []
        self._function, self._site = function, site
        self._types = [_spelt(parameter.type) for parameter in function.parameters]
        self._returned = _spelt(function.returns)

    def evaluate(self) -> None:
        arguments = ", ".join(map(self._take, self._types))
        callee = f"{self._site.convention} {self._returned} {self._site.symbol}"
        self._give(self._returned, self._add(f"call {callee}({arguments})"))

    def differentiate(self, derivative: Derivative, number: int, opaque: bool) -> str:
        """Returns the declaration that its call needs."""
        pointer = "ptr" if opaque else f"{self._returned} ({', '.join(self._types)})*"
        arguments = [f"{pointer} {self._site.symbol}"]
        markers = [*self._site.switches[derivative.name]]
        markers += ["enzyme_primal_return"] if derivative.returns_primal else []
        arguments += [f'metadata !"{marker}"' for marker in markers]
        lanes = range(derivative.width)
        if derivative.width > 1:
            arguments += ['metadata !"enzyme_width"', f"i64 {derivative.width}"]
        for kind, activity in zip(self._types, derivative.activities, strict=True):
            arguments += [f'metadata !"{_MARKERS[activity]}"', self._take(kind)]
            arguments += [self._take(kind) for _ in lanes if activity.has_shadow]
        kinds = [self._returned]
        if derivative.mode is Mode.REVERSE:
            kinds = [kind for at, kind in enumerate(self._types) if derivative.varies(at)]

        # Enzyme returns a struct of the primal and the derivatives, each an array if batched.
        members = [(self._returned, 1)] if derivative.returns_primal else []
        members += [(kind, derivative.width) for kind in kinds]
        spelt = [kind if width == 1 else f"[{width} x {kind}]" for kind, width in members]
        is_bare = len(members) == 1 and derivative.mode is Mode.FORWARD
        returned = spelt[0] if is_bare else f"{{ {', '.join(spelt)} }}"
        word = "fwddiff" if derivative.mode is Mode.FORWARD else "autodiff"
        callee = f"@__enzyme_{word}_gradcheck_{number}"
        result = self._add(f"call {returned} (...) {callee}({', '.join(arguments)})")
        for at, (kind, width) in enumerate(members):
            for lane in range(width):
                path = "".join(f", {i}" for i in [at] * (not is_bare) + [lane] * (width > 1))
                part = self._add(f"extractvalue {returned} {result}{path}") if path else result
                self._give(kind, part)
        return f"declare {returned} {callee}(...)"

    def _add(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name} = {instruction}")
        return name

    def _take(self, kind: str) -> str:
        value = self._add("call double @gradcheck_take()")
        if kind != "double":
            cast = {"float": "fptrunc", "i1": "fptoui"}.get(kind, "fptosi")
            value = self._add(f"{cast} double {value} to {kind}")
        return f"{kind} {value}"

    def _give(self, kind: str, value: str) -> None:
        value = value if kind == "double" else self._add(f"fpext {kind} {value} to double")
        self.lines.append(f"  call void @gradcheck_give(double {value})")
