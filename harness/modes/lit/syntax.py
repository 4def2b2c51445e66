"""The part of the shell's grammar that runs without a shell, over lit's lexer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lit.ShCommands import GlobItem
from lit.ShUtil import ShLexer

from harness.base.text import one_line
from harness.modes.lit.words import HIDDEN

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_EXPANSION = re.compile(r"`|\$[\w({?@*#!$]")
# In a line without its quoted parts.
_OF_BASH = re.compile(
    r"""['"`\\]|(?:^|[\s;|&<>=])(?:[(#~]|\{\s|\[\[)|\(\)|\{\S*(?:,|\.\.)\S*\}|<<|<>|\$"""
)
_BUILT_INS = frozenset({
    "for", "while", "until", "case", "function", "select", "time", "set", "source", ".", "eval",
    "exec", "exit", "trap", "ulimit", "umask", "pushd", "popd", "read", "declare", "command",
    "type", "wait", "shopt", "alias", "let", "kill",
})  # fmt: skip
_CLOSERS = ("then", "elif", "else", "fi")
_OPENERS = ("if", "while", "until", "do", "done", "esac", "!", "{", "}", *_CLOSERS)
# What may be all that is left of a line that is guarded off.
_IDLE = frozenset({
    "[", "test", ":", "true", "false", "exit", "echo", "cd", "export", "set", "for",
    "case",
})  # fmt: skip
_GUARDS_OF_BASH = re.compile(r"\[\[ .*? \]\]|\(\(.*?\)\)|\d?>&\d")
_RELATIONS = re.compile(r"-(?:l[te]|g[te]|eq|ne|[no]t|ef|[ao])")
_KEYWORD = re.compile(r"(?:^|[;&|(){!]|\]\]|\b(?:then|else|do|fi|done) )\s*(?=(if|elif|then|fi)\b)")
_DEEPEST = 50
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class NeedsBash(Exception):
    pass


class Pattern(str):
    """A word with `*` or `?` outside quotes."""


@dataclass(frozen=True, slots=True)
class Redirect:
    descriptor: int
    # `<`, `>`, `>>`, or `>&` with a descriptor as its target.
    operator: str
    target: str


@dataclass(frozen=True, slots=True)
class Call:
    words: tuple[str, ...]
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True, slots=True)
class Pipeline:
    calls: tuple[Call, ...]
    negated: bool = False


@dataclass(frozen=True, slots=True)
class If:
    condition: "Steps"
    then: "Steps"
    otherwise: "Steps" = ()


# Each with the `;`, `&&` or `||` before it.
Steps = tuple[tuple[str, Pipeline | If], ...]


def parse(line: str) -> Steps:
    """Raises NeedsBash for anything else, malformed lines included."""
    quoted = [part for part in _QUOTED.findall(line) if part[0] == '"']
    if _OF_BASH.search(unquoted(line)):
        raise NeedsBash
    if any(_EXPANSION.search(re.sub(r"\\.", "", part)) for part in quoted):
        raise NeedsBash
    try:
        parser = _Parser(list(ShLexer(line).lex()))
    except (AssertionError, IndexError):
        raise NeedsBash from None
    steps = parser.steps()
    if parser.next is not None:
        raise NeedsBash
    return steps


def unquoted(line: str) -> str:
    return _QUOTED.sub("_", line)


def does_work(line: str) -> bool:
    """Whether it holds more than guards, and such words as `true` and `exit` around them."""
    for command in re.split(r"[|;&()]", _GUARDS_OF_BASH.sub(":", unquoted(line))):
        words = (w for w in command.split() if w not in _OPENERS and not ASSIGNMENT.match(w))
        if next(words, ":") not in _IDLE:
            return True
    return False


def _calls_in(steps: Steps) -> Iterator[Call]:
    for _, step in steps:
        if isinstance(step, If):
            yield from _calls_in((*step.condition, *step.then, *step.otherwise))
        else:
            yield from step.calls


def malformed_guard(steps: Steps) -> str | None:
    """bash would print an error, take the guard as false, and let the test pass."""
    for call in _calls_in(steps):
        if cause := _fault_in_guard(call):
            return f"the guard `{one_line(' '.join(call.words), 80)}` is malformed: {cause}"
    return None


def unfinished_if(line: str) -> str | None:
    """For a line that does not parse here. bash would refuse it, on any LLVM."""
    if "%{" in line:  # the rest may come from a DEFINE
        return None
    found = _KEYWORD.findall(unquoted(line))
    if found.count("then") < found.count("if") + found.count("elif"):
        return "an `if` lacks its `; then`"
    return "an `if` lacks its `; fi`" if found.count("fi") < found.count("if") else None


def _fault_in_guard(call: Call) -> str | None:
    first, last = call.words[0], call.words[-1]
    if first.startswith("[") and first != "[" and not HIDDEN.match(first):
        return "a space is missing after `[`"
    if first == "[" and any(
        redirect.target not in ("1", "/dev/null") for redirect in call.redirects
    ):
        return "`<` and `>` redirect; compare with -lt and -gt"
    if first == "[" and last != "]":
        return "a space is missing before `]`" if last.endswith("]") else "the `]` is missing"
    match call.words:
        case "[", left, relation, _, "]" if left != "!" and re.fullmatch("-[a-z]+", relation):
            return None if _RELATIONS.fullmatch(relation) else f"`{relation}` is no comparison"
    return None


class _Parser:
    def __init__(self, tokens: list[object]) -> None:
        self._tokens = [Pattern(t.pattern) if isinstance(t, GlobItem) else t for t in tokens[::-1]]
        self._depth = 0

    @property
    def next(self) -> object:
        return self._tokens[-1] if self._tokens else None

    def _took(self, token: object) -> bool:
        if found := self.next == token:
            self._tokens.pop()
        return found

    def steps(self) -> Steps:
        steps, joint = [], ";"
        while joint != ";" or not (self.next is None or self.next in _CLOSERS):
            steps.append((joint, self._if() if self._took("if") else self._pipeline()))
            if not (joint := next((op for op in (";", "&&", "||") if self._took((op,))), "")):
                break
        return tuple(steps)

    def _if(self) -> If:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise NeedsBash
        condition = self.steps()
        if not (condition and self._took("then") and (then := self.steps())):
            raise NeedsBash
        if self._took("elif"):
            return If(condition, then, ((";", self._if()),))
        otherwise = self.steps() if self._took("else") else ()
        if not self._took("fi"):
            raise NeedsBash
        return If(condition, then, otherwise)

    def _pipeline(self) -> Pipeline:
        negated, calls = self._took("!"), [self._call()]
        while self._took(("|",)):
            calls.append(self._call())
        return Pipeline(tuple(calls), negated)

    def _call(self) -> Call:
        words, redirects = [], []
        while self.next not in (None, ("|",), (";",), ("&&",), ("||",)):
            token = self._tokens.pop()
            if isinstance(token, tuple):
                redirects += self._redirects(*token)
            else:
                words.append(token if isinstance(token, str) else str(token))
        programs = [word for word in words if not ASSIGNMENT.match(word)]
        if not programs or programs[0] in (*_BUILT_INS, *_CLOSERS, "if"):
            raise NeedsBash
        return Call(tuple(words), tuple(redirects))

    def _redirects(self, operator: str, descriptor: int | None = None) -> list[Redirect]:
        target = self._tokens.pop() if self._tokens else None
        if isinstance(target, str) and not isinstance(target, Pattern):
            match operator, descriptor:
                case "<", None | 0:
                    return [Redirect(0, operator, target)]
                case ">" | ">>", None | 1 | 2:
                    return [Redirect(descriptor or 1, operator, target)]
                case ">&", None | 1 | 2 if target in ("1", "2"):
                    return [Redirect(descriptor or 1, operator, target)]
                case "&>" | ">&", None if not target.isdigit() and target != "-":
                    return [Redirect(1, ">", target), Redirect(2, ">&", "1")]
        raise NeedsBash
