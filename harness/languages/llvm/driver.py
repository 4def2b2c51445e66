"""Adding entries to a module. `model.signatures` describes what each takes and gives."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.languages.linking import without_main as without_main
from harness.languages.llvm import calls
from harness.languages.llvm.moving import Body, Held
from harness.languages.llvm.reading import Operand, Program
from harness.model.signatures import Activity, Derivative, Function, Mode, entry_symbol
from harness.pipelines import respell

if TYPE_CHECKING:
    from harness.languages.llvm.source import Site, Source

_MARKERS = {activity: marker for marker, activity in calls.ACTIVITIES.items()}
_MARKERS |= {Activity.DUPLICATED: "enzyme_dup", Activity.DUPLICATED_ONLY: "enzyme_dupnoneed"}
_BODY = re.compile(r"\{[ \t]*(?:;.*)?\n(?:.*\n)*?[ \t]*\}(?=[ \t]*(?:;|\n|$))")


def write(source: "Source", functions: Sequence[Function]) -> bytes:
    """The test with entries, numbered through each function and then its derivatives."""
    program = Program(source.code)
    opaque = respell.uses_opaque_pointers(source.code.encode(errors="surrogateescape"))
    primals = [source.sites[function.name].primal for function in functions]
    lines = [
        _without_own_requests(program, primals),
        "declare double @gradcheck_take()",
        "declare void @gradcheck_give(double)",
        f"declare {Body(opaque).byte_pointer} @gradcheck_buffer(i64)",
    ]
    number = 0
    for function in functions:
        for derivative in (None, *function.derivatives):
            entry = _Entry(program, function, source.sites[function.name], body := Body(opaque))
            if derivative:
                lines.append(entry.differentiate(derivative, number))
            else:
                entry.evaluate()
            lines += [f"define void @{entry_symbol(number)}() {{", *body.lines, "  ret void", "}"]
            number += 1
    cases = " ".join(f"i32 {at}, label %entry{at}" for at in range(number))
    lines += ["define void @gradcheck_dispatch(i32 %number) {"]
    lines += [f"  switch i32 %number, label %none [ {cases} ]", "none:", "  ret void"]
    for at in range(number):
        lines += [f"entry{at}:", f"  call void @{entry_symbol(at)}()", "  ret void"]
    return "\n".join([*lines, "}", ""]).encode(errors="surrogateescape")


def _without_own_requests(program: Program, primals: Sequence[str]) -> str:
    """So that a derivative on which Enzyme fails does not take the others with it."""
    text, needed = program.text, program.reachable(primals)
    for caller in reversed(calls.callers(program)):
        body = _BODY.search(text, *program.spans[caller]) if caller not in needed else None
        if body and "__enzyme_" in body[0]:
            emptied = "{" + "\n" * body[0].count("\n") + "  unreachable }"
            text = text[: body.start()] + emptied + text[body.end() :]
    return text[1:]


class _Entry:
    def __init__(self, program: Program, function: Function, site: "Site", body: Body) -> None:
        self._program, self._function, self._site, self._body = program, function, site, body
        self._header = program.header(site.primal)
        skipped = len(self._header.parameters) - len(function.parameters)
        self._operands = self._header.parameters[skipped:]
        self._sret = program.attribute(self._header.parameters[0], "sret") if skipped else None
        self._returned = self._sret or self._header.returns

    def evaluate(self) -> None:
        body, returned = self._body, self._returned.spelling
        values = [self._take(at) for at in range(len(self._operands))]
        arguments = [self._argument(at, held) for at, held in enumerate(values)]
        result = body.allocate(returned) if returned != "void" else ""
        arguments[:0] = [self._result_in(result, returned)] if self._sret else []
        callee = f"{self._site.convention} {self._header.returns.spelling} {self._site.symbol}"
        self._call(f"call {callee}({', '.join(arguments)})", "" if self._sret else result, returned)
        body.give(Held(self._function.returns, result))
        self._give_mutable(values)

    def differentiate(self, derivative: Derivative, number: int) -> str:
        """Returns the declaration that its call needs."""
        body, parameters = self._body, self._function.parameters
        lanes = range(derivative.width)
        markers = [*self._site.switches[derivative.name]]
        markers += ["enzyme_primal_return"] if derivative.returns_primal else []
        arguments = [f'metadata !"{marker}"' for marker in markers]
        if derivative.width > 1:
            arguments += ['metadata !"enzyme_width"', f"i64 {derivative.width}"]
        values: list[Held] = []
        shadows: list[list[Held]] = []
        for at, activity in enumerate(derivative.activities):
            values.append(self._take(at))
            shadows.append([self._take(at, lane) for lane in lanes if activity.has_shadow])
            arguments += [f'metadata !"{_MARKERS[activity]}"', self._argument(at, values[at])]
            arguments += [self._argument(at, shadow, copied=False) for shadow in shadows[at]]

        if derivative.mode is Mode.FORWARD:
            declaration, results = self._forward(derivative, number, arguments)
        else:
            declaration, results = self._reverse(derivative, number, arguments)
        if derivative.returns_primal:
            body.give(Held(self._function.returns, results.pop(0)))
        self._give_mutable(values)
        if derivative.mode is Mode.FORWARD:
            for address in results:
                body.give(Held(self._function.returns, address))
        for at, parameter in enumerate(parameters):
            if derivative.yields(at, parameter):
                for held in shadows[at] or [Held(parameter.type, results.pop(0)) for _ in lanes]:
                    body.give(held)
        for at, parameter in enumerate(parameters):
            if parameter.watched:
                for held in (values[at], *shadows[at] * (derivative.mode is Mode.FORWARD)):
                    body.give(held)
        return declaration

    def _forward(
        self, derivative: Derivative, number: int, arguments: list[str]
    ) -> tuple[str, list[str]]:
        """With the address of the primal's result, if it is asked for, and of each tangent."""
        count = derivative.returns_primal + derivative.width * derivative.result.has_shadow
        body, returned = self._body, self._returned.spelling
        callee, arguments = f"@__enzyme_fwddiff_gradcheck_{number}", [self._primal(), *arguments]
        whole = f"[{derivative.width + 1} x {returned}]"
        start = body.allocate(whole) if count or self._sret else ""
        if count > 1 or self._sret:
            # In memory, Enzyme leaves the results end to end, whatever their type.
            result, fixed = "void", f"{body.pointer_to(whole)}, ..."
            arguments.insert(0, self._result_in(start, whole))
        else:
            result, fixed = returned if count else "void", "..."
        call = f"call {result} ({fixed}) {callee}({', '.join(arguments)})"
        self._call(call, "" if result == "void" else start, result)
        results = [body.after(start, at * self._returned.type.size) for at in range(count)]
        return f"declare {result} {callee}({fixed})", results

    def _reverse(
        self, derivative: Derivative, number: int, arguments: list[str]
    ) -> tuple[str, list[str]]:
        """With the address of the primal's result, and of each lane of each active argument's."""
        body, returned = self._body, self._returned.spelling
        if self._sret:
            seed = body.allocate(returned)
            body.store(returned, "zeroinitializer", seed)
            if derivative.has_dret:
                body.fill(self._function.returns, seed)
            arguments.insert(0, f"{body.pointer_to(returned)} {body.typed(seed, returned)}")
        # Enzyme returns a struct of the primal and the derivatives, each an array if batched.
        members: list[tuple[Operand, int]] = [(self._returned, 1)] * derivative.returns_primal
        for operand, activity in zip(self._operands, derivative.activities, strict=True):
            members += [(operand, derivative.width)] * (activity is Activity.ACTIVE)
        spelt = [of.spelling if n == 1 else f"[{n} x {of.spelling}]" for of, n in members]
        whole = f"{{ {', '.join(spelt)} }}" if members else "void"
        start = body.allocate(whole) if members else ""
        callee = f"@__enzyme_autodiff_gradcheck_{number}"
        call = f"call {whole} (...) {callee}({', '.join([self._primal(), *arguments])})"
        self._call(call, start, whole)
        offsets = self._program.spelt(whole).offsets
        return f"declare {whole} {callee}(...)", [
            body.after(start, offset + lane * of.type.size)
            for (of, count), offset in zip(members, offsets, strict=True)
            for lane in range(count)
        ]

    def _primal(self) -> str:
        parameters = ", ".join(operand.spelling for operand in self._header.parameters)
        pointer = self._body.pointer_to(f"{self._header.returns.spelling} ({parameters})")
        return f"{pointer} {self._site.symbol}"

    def _call(self, call: str, result: str, spelling: str) -> None:
        if result:
            self._body.store(spelling, self._body.add(call), result)
        else:
            self._body.do(call)

    def _result_in(self, address: str, spelling: str) -> str:
        pointer = self._body.pointer_to(spelling)
        return f"{pointer} sret({spelling}) {self._body.typed(address, spelling)}"

    def _take(self, at: int, lane: int = -1) -> Held:
        of = self._function.parameters[at].type
        return self._body.take(of, self._operands[at].spelling, lane)

    def _argument(self, at: int, held: Held, copied: bool = True) -> str:
        operand = self._operands[at]
        by_value = self._program.attribute(operand, "byval") if copied else None
        attribute = f" byval({by_value.spelling})" if by_value else ""
        return f"{operand.spelling}{attribute} {self._body.load(operand.spelling, held.address)}"

    def _give_mutable(self, values: Sequence[Held]) -> None:
        for parameter, held in zip(self._function.parameters, values, strict=True):
            if parameter.mutable:
                self._body.give(held)
