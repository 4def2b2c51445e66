"""Many small tests in one `harness run`, each with the outcome that it must have."""

from dataclasses import dataclass, field

import pytest

from harness.tests.support.project import Project

# For a test that is not about snapshots.
QUIET = "//@ dont-check-compiler-stderr\n"
MAIN = "fn main() {}\n"


@dataclass
class Rule:
    name: str
    # `pass`, `skip` or a failure's kind; or one of those for each label, as {"a": "pass"}.
    outcome: str | dict
    source: str | bytes
    # Beside the test, which is `t.rs` in a folder of its own.
    files: dict = field(default_factory=dict)
    # Found in the failure's summary or evidence, or in the reason.
    says: str = ""


def each(rules):
    assert len({rule.name for rule in rules}) == len(rules)
    return pytest.mark.parametrize("rule", rules, ids=lambda rule: rule.name)


class Table:
    def __init__(self, tmp_path_factory, mode, rules, *flags):
        self.project = Project(tmp_path_factory.mktemp(mode) / "señal test")
        self.mode = mode
        for rule in rules:
            for name, content in {"t.rs": rule.source, **rule.files}.items():
                data = content if isinstance(content, bytes) else content.encode()
                self.project.write(f"{mode}/{rule.name}/{name}", data)
        self.ran = self.project.run(mode, *flags, env={"RUST_BACKTRACE": "1"})

    def folder(self, name):
        return self.project.root / self.mode / name

    def result(self, name, label=""):
        return self.ran.tests[f"{self.mode}/{name}/t.rs" + (f"#{label}" if label else "")]

    def verify(self, rule):
        wanted = rule.outcome if isinstance(rule.outcome, dict) else {"": rule.outcome}
        said = ""
        for label, outcome in wanted.items():
            result = self.result(rule.name, label)
            failure = result["failure"] or {}
            texts = [one["text"] for one in failure.get("evidence", ())]
            said += "\n".join([result.get("reason", ""), failure.get("summary", ""), *texts])
            assert failure.get("kind", result["verdict"]) == outcome, said
            assert "señal" not in failure.get("signature", "")
        assert rule.says in said
