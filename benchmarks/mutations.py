"""Small faults in a derivative's IR, of the kinds that a wrong rule in Enzyme would make."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_DERIVATIVE = re.compile(r'^define [^@]*@"?((?:fwddiffe|diffe|augmented_)[^("]*)')
_VALUE = r'(?:%"[^"]*"|%[-\w.$]+|[-+\w.]+)'
_FLAGS = r"(?:(?:fast|reassoc|nnan|ninf|nsz|arcp|contract|afn) )*"
_ARITHMETIC = re.compile(
    rf"\s*(?P<result>{_VALUE}) = (?P<head>(?P<op>fadd|fsub|fmul|fdiv|fneg) {_FLAGS}"
    rf"(?P<type>float|double)) (?P<a>{_VALUE})(?:, (?P<b>{_VALUE}))?"
)
_TRIGONOMETRY = re.compile(r"(float|double) @llvm\.(sin|cos)\.(f32|f64)")
_STORE = re.compile(rf"\s*store (?:float|double) ({_VALUE}), \S+ ({_VALUE})")
_LOAD = re.compile(rf"\s*({_VALUE}) = load (?:float|double), \S+ ({_VALUE})")
# Not `'de`, a local that is undefined until it is cleared.
_SHADOW = re.compile("'(?!de)")
_ZERO = "0.000000e+00"

SIGN, TERM, SIN_COS = "a flipped sign", "a dropped term", "sin for cos"
STORE, UNCLEARED = "a store for an accumulation", "a shadow left uncleared"
BRANCH, LONG = "a sign, on one branch", "a sign, for long inputs"
KINDS = (SIGN, TERM, SIN_COS, STORE, UNCLEARED, BRANCH, LONG)
# Each is a condition on the first parameter of a type. The function itself has no such branch.
_GATES = (
    (BRANCH, "double|float", "fcmp olt {} {}, -2.000000e+01"),
    (BRANCH, "double|float", "fcmp ogt {} {}, 5.000000e+01"),
    (LONG, "i64", "icmp sgt {} {}, 16"),
)


@dataclass(frozen=True)
class Mutation:
    kind: str
    line: int
    old: str
    new: str
    declaration: str = ""

    def applied(self, ir: str) -> str:
        lines = ir.split("\n")
        lines[self.line] = self.new
        if self.declaration and not re.search(f"declare .*{self.declaration.split()[2][:13]}", ir):
            lines.append(self.declaration)
        return "\n".join(lines)


def by_function(ir: str) -> dict[str, list[Mutation]]:
    """Every mutation of each function that Enzyme made."""
    found, lines = {}, ir.split("\n")
    for start, line in enumerate(lines):
        if header := _DERIVATIVE.match(line):
            own = list(_of_body(lines, range(start, lines.index("}", start))))
            found[header[1]] = [
                *own,
                *_gated(re.sub(r"range\(.*?\)", "", line[header.end() :]), own),
            ]
    return found


def _gated(parameters: str, mutations: list[Mutation]) -> Iterator[Mutation]:
    """The last product's sign, flipped only where a condition holds."""
    products = (m for m in reversed(mutations) if m.kind == SIGN and "%mutant" in m.new)
    if not (last := next(products, None)) or not (found := _ARITHMETIC.match(last.old)):
        return
    of = found["type"]
    for kind, types, condition in _GATES:
        if parameter := re.search(rf"(?:\(|, )({types}) [^,%]*({_VALUE})(?=[,)])", parameters):
            new = (
                last.new.replace(f"{found['result']} = fneg", "%flipped = fneg"),
                f"  %gate = {condition.format(*parameter.groups())}",
                f"  {found['result']} = select i1 %gate, {of} %flipped, {of} %mutant",
            )
            yield Mutation(kind, last.line, last.old, "\n".join(new))


def _of_body(lines: list[str], body: range) -> Iterator[Mutation]:
    loaded = {load[1]: load[2] for at in body if (load := _LOAD.match(lines[at]))}
    stores = {(store[1], store[2]) for at in body if (store := _STORE.match(lines[at]))}
    for at in body:
        line = lines[at]
        if found := _ARITHMETIC.match(line):
            # An operand that was loaded from where the result is stored.
            summed = {
                v for v in (found["a"], found["b"]) if (found["result"], loaded.get(v)) in stores
            }
            for kind, new in _arithmetic(found, summed):
                yield Mutation(kind, at, line, new)
        elif found := _TRIGONOMETRY.search(line):
            other = f"{found[1]} @llvm.{'cos' if found[2] == 'sin' else 'sin'}.{found[3]}"
            new = line.replace(found[0], other)
            yield Mutation(SIN_COS, at, line, new, f"declare {other}({found[1]})")
        elif (found := _STORE.match(line)) and found[1] == _ZERO and _SHADOW.search(found[2]):
            yield Mutation(UNCLEARED, at, line, "")


def _arithmetic(found: re.Match[str], summed: set[str]) -> Iterator[tuple[str, str]]:
    result, head, a, b = (found[part] for part in ("result", "head", "a", "b"))
    start = f"  {result} = "
    match found["op"]:
        case "fneg":
            yield SIGN, f"{start}{head.replace('fneg', 'fadd')} {a}, -{_ZERO}"
        case "fmul" | "fdiv":
            yield SIGN, f"  %mutant = {head} {a}, {b}\n{start}fneg {found['type']} %mutant"
        case op:
            opposite = head.replace(op, "fsub" if op == "fadd" else "fadd")
            yield SIGN, f"{start}{opposite} {a}, {b}"
            for dropped, operands in ((a, f"{_ZERO}, {b}"), (b, f"{a}, {_ZERO}")):
                if dropped != _ZERO:
                    yield STORE if dropped in summed else TERM, f"{start}{head} {operands}"
