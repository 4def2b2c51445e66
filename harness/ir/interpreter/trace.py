"""The state of one run, and what it leaves behind."""

from dataclasses import dataclass, field

from harness.ir.interpreter.memory import Memory
from harness.ir.interpreter.values import Decision, Declined, Mark, Node, Site, Value, plain


class OutOfSteps(Declined):
    def __init__(self) -> None:
        super().__init__("it takes too many steps")


@dataclass(eq=False)
class Trace:
    memory: Memory
    most_steps: int
    steps: int = 0
    decisions: list[Decision] = field(default_factory=list)
    # What each select of floats gave, by the position of its decision. It may go unused.
    selected: dict[int, Node] = field(default_factory=dict)
    # Results that were on the very edge of a jump, as `floor` is at a whole number.
    jumps: list[Node] = field(default_factory=list)
    # The functions that were called for which Enzyme is given a rule.
    ruled: list[str] = field(default_factory=list)
    # The allocas of the calls that are under way.
    stack: list[int] = field(default_factory=list)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.most_steps:
            raise OutOfSteps()

    def decide(self, site: Site, condition: Value) -> int:
        way: int = plain(condition)
        self.decisions.append((site, way, condition))
        return way

    def select(self, site: Site, condition: Value, one: Value, other: Value) -> Value:
        chosen = one if self.decide(site, condition) else other
        if type(condition) is int or type(getattr(chosen, "value", chosen)) is not float:
            return chosen
        if type(chosen) is Node:
            copy = Node(chosen.value, [(chosen, 1.0)], chosen.is_f32, Mark.SELECTED)
        else:
            copy = Node(chosen)
        self.selected[len(self.decisions) - 1] = copy
        return copy
