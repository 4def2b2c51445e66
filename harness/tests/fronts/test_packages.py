"""`exec` and `init`, and the other commands and fronts on a Cargo package."""

import shutil

import pytest
import yaml

from harness.base.errors import Exit
from harness.tests.support.packages import FEATURE, manifest, right, states, write, wrong
from harness.tests.support.project import CHECKOUT, Project
from harness.tests.support.workflows import actionlint
from harness.toolchains import conda

ON_BUNDLED = {"HARNESS_TOOLCHAIN": "bundled"}
SMALL = {"Cargo.toml": manifest("small"), "src/lib.rs": FEATURE + right("wave")}
TESTED = """
/// ```
/// assert_eq!(tested::d_square(4.0, 1.0).1, 8.0);
/// ```
#[std::autodiff::autodiff_reverse(d_square, Active, Active)]
#[inline(never)]
pub fn square(x: f64) -> f64 { x * x }
#[test]
fn slope() { assert_eq!(d_square(std::hint::black_box(3.0), 1.0).1, 6.0); }
"""


def test_exec_gives_cargo_test_a_working_autodiff(project):
    write(
        project,
        ".",
        {
            "Cargo.toml": manifest("tested", '[lib]\ncrate-type = ["lib", "cdylib"]'),
            "src/lib.rs": FEATURE + TESTED,
        },
    )
    ran = project.harness("exec", "--toolchain=bundled", "--", "cargo", "test")
    assert (ran.status, ran.out.count("test result: ok. 1 passed")) == (0, 2), ran.text


@pytest.mark.parametrize(
    ("command", "status", "says"),
    [
        (["--", "sh", "-c", '"$RUSTC" -V --verbose; exit 7'], 7, "rustc 1.95.0"),
        (["rustc", "absent.rs"], 1, "absent.rs"),
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--"], Exit.USAGE, "no command"),
    ],
)
def test_exec_ends_as_its_command_does(project, command, status, says):
    ran = project.harness("exec", *command, env=ON_BUNDLED)
    assert ran.status == status and says in ran.text, ran.text


def test_init_in_a_package_sets_up_every_front(project):
    write(project, ".", SMALL)
    assert project.harness("init").status == 0
    assert not (project.root / "suites").exists()
    assert states(project.run().only) == {"d_wave": "passed"}
    assert "PASS: autodiff :: Cargo.toml" in project.command("lit", ".", env=ON_BUNDLED).out
    assert "1 passed" in project.command("pytest", "-pno:cacheprovider", env=ON_BUNDLED).out


def test_the_workflow_goes_to_the_top_of_the_repository(project):
    (project.root / ".git").mkdir()
    assert project.harness("init", "--workflow").status == Exit.USAGE
    write(project, "crates/a: b", SMALL)
    assert project.harness("init", "crates/a: b", "--workflow").status == 0
    path = project.root / ".github/workflows/derivatives.yml"
    assert yaml.safe_load(path.read_text())["env"]["MANIFEST"] == "./crates/a: b/Cargo.toml"
    assert actionlint(path).returncode == 0


def test_the_gate_blocks_a_derivative_that_went_wrong(project):
    source = FEATURE + right("wave") + right("other", under="not(new)") + wrong("other2", "new")
    write(project, ".", {**SMALL, "src/lib.rs": source})
    gate = ("gate", "Cargo.toml", "--toolchain=bundled", "--baseline=good.json")
    assert project.harness(*gate, "--update-baseline").status == Exit.OK
    ran = project.harness(*gate, env={"RUSTFLAGS": "--cfg new"})
    assert ran.status == Exit.FAILED and "d_other2" in ran.out


def test_a_rustc_from_conda_forge_brings_its_own_cargo(project):
    home = conda.environment(conda.RUST)
    project.write("harness.yaml", f"toolchains: {{conda: {{rustc: '{home}', enzyme: bundled}}}}")
    write(project, ".", SMALL)
    ran = project.run("--toolchain=conda", env={"PATH": "/usr/bin:/bin", "RUSTUP_HOME": "/none"})
    assert states(ran.only) == {"d_wave": "passed"}


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """The environment in which the commands are those of a wheel of this checkout."""
    built = Project(out := tmp_path_factory.mktemp("wheel"))
    assert built.command("python", "-m", "build", "--wheel", "-o", out, CHECKOUT).status == 0
    install = ("install", "--no-deps", "--no-index", "--no-compile", "--target=site")
    assert built.command("python", "-m", "pip", *install, next(out.glob("*.whl"))).status == 0
    assert not (out / "site/harness/tests").exists()
    env = {"PYTHONPATH": str(out / "site"), **ON_BUNDLED}
    where = built.command("python", "-c", "import harness; print(harness.__file__)", env=env)
    assert where.out.startswith(str(out))
    return env


def test_the_wheel_holds_all_that_a_run_needs(project, from_wheel):
    project.harness("init", env=from_wheel)
    ran = project.run("--html", "r.html", "--junit", "r.xml", env=from_wheel)
    assert (ran.status, set(ran.verdicts.values())) == (0, {"pass"}), ran.text


def test_the_example_passes_until_a_derivative_is_made_wrong(project, from_wheel):
    shutil.copytree(CHECKOUT / "examples/orbits/src", project.root / "src")
    shutil.copy(CHECKOUT / "examples/orbits/Cargo.toml", project.root)
    assert project.harness("init", "--workflow", env=from_wheel).status == Exit.OK
    ran = project.run(env=from_wheel)
    passed = dict.fromkeys(("gravity::d_energy", "kepler::d_radius", "kepler::d_anomaly"), "passed")
    assert (ran.status, states(ran.only)) == (Exit.OK, passed)

    path = project.root / "src/gravity.rs"
    rounded = "((a.mass * b.mass * 1e15) as i64 as f64 / 1e15)"
    path.write_text(path.read_text().replace("a.mass * b.mass", rounded))
    ran = project.run(env=from_wheel)
    assert (ran.status, states(ran.only)) == (Exit.FAILED, passed | {"gravity::d_energy": "failed"})
    assert "gravity::d_energy (src/gravity.rs:13)" in ran.out
    assert "integer" in ran.out.partition("-- the likely cause")[2].partition("--")[0]
