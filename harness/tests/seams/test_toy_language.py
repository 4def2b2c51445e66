"""A language is one file and one row."""

import json


def toy(project, *arguments):
    module = "harness.tests.support.toy"
    return project.command("python", "-m", module, *arguments, "--toolchain", "bundled")


def test_it_gets_codegen_tests_and_execution(project):
    sources = {
        "right": "#@ execute\nx x * sin | 2 -2.61\n# CHECK: call {{.*}}cos",
        "revised": "#@ revisions: a b\nx sin | 0 1\n# a: cos\n# b: tan",
        "wrong": "#@ execute\n#@ skip-filecheck\nx x * | 2 4.1",
        "lenient": "#@ execute\n#@ skip-filecheck\n#@ within: 0.5\nx x * | 2 4.1",
        "misspelt": "#@ withn: 0.5\nx | 0 1",
        "bad_value": "#@ within: much\nx | 0 1",
        "of_rust": "#@ edition: 2021\nx | 0 1",
        "undriven": "#@ gradcheck\nx | 0 1",
    }
    for name, text in sources.items():
        project.write(f"codegen/{name}.toy", text)
    ran = toy(project, "run", "--no-cache", "--json", "r.json")
    ran.json = json.loads((project.root / "r.json").read_text())
    assert {name.removeprefix("codegen/"): kind for name, kind in ran.kinds.items()} == {
        "right.toy": "pass",
        "revised.toy#a": "pass",
        "revised.toy#b": "check-mismatch",
        "wrong.toy": "run-failure",
        "lenient.toy": "pass",
        "misspelt.toy": "bad-test",
        "bad_value.toy": "bad-test",
        "of_rust.toy": "bad-test",
        "undriven.toy": "skip",
    }
    assert ran.tests["codegen/right.toy"]["checks"] == {"filecheck": "passed", "execute": "passed"}
    assert "did you mean `within`" in ran.out


def test_it_gets_reduce(project):
    project.write("codegen/t.toy", "#@ skip-filecheck\nx x * sin unknown x + cos | 0 0")
    assert toy(project, "reduce", "codegen/t.toy", "-o", "bug", "--budget", "5").status == 0
    assert "```toy\n" in (project.root / "bug/report.md").read_text()
    result = project.run("bug/reduced.ll").only
    assert (result["verdict"], result["failure"]["kind"]) == ("xfail", "enzyme-error")
