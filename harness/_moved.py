"""Old import paths. Each gives the very module that took its place, so patching it works too."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Below `harness`. A package's row covers the modules in it.
MOVED = {
    "errors": "base.errors",
    "limits": "base.limits",
    "text": "base.text",
    "files": "base.files",
    "memo": "base.memo",
    "codec": "base.codec",
    "elf": "base.elf",
    "process": "base.process",
    "children": "base.children",
    "results": "model.results",
    "options": "model.options",
    "front_options": "model.front_options",
    "config": "model.config",
    "config_file": "model.config_file",
    "directive_table": "model.directive_table",
    "directive_values": "model.directive_values",
    "verdicts": "running.verdicts",
    "result_cache": "running.result_cache",
    "workspace": "running.workspace",
    "history": "running.history",
    "shards": "running.shards",
    "conditions": "running.conditions",
    "inputs": "running.inputs",
    "toolchains.doctor": "doctor",
    "triage.explain": "job",
    "triage.reduce": "reduce",
    "checks.filecheck": "filecheck",
    "toolchains.probe": "pipelines.probe",
    "checks.gradients.model": "model.signatures",
    "lint.check_lines": "filecheck.check_lines",
    "lint.finding": "filecheck.finding",
    "checks.ir_text": "ir.text",
    "checks.ir_reader": "ir.reader",
    "checks.llvmlite_reader": "ir.llvmlite_reader",
    "checks.derivative_ir": "ir.derivative_ir",
    "checks.noreturn": "ir.noreturn",
    "checks.check_writer": "ir.check_writer",
    "checks.annotations": "modes.output.annotations",
    "checks.diagnostics": "modes.output.diagnostics",
    "checks.normalise": "modes.output.normalise",
    "checks.rust_regex": "modes.output.rust_regex",
    "checks.snapshots": "modes.output.snapshots",
    "modes.invocation": "languages.rust.invocation",
    "modes.auxiliary": "languages.rust.auxiliary",
    "checks.gradients.rust_cfg": "languages.rust.cfg",
    "checks.gradients.rust_driver": "languages.rust.driver",
    "checks.gradients.rust_files": "languages.rust.files",
    "checks.gradients.rust_source": "languages.rust.source",
    "checks.gradients.rust_types": "languages.rust.types",
    "checks.gradients.llvm_driver": "languages.llvm.driver",
    "checks.gradients.llvm_source": "languages.llvm.source",
}


class Finder:
    """For the front of `sys.meta_path`: a later finder would load a moved package's files twice."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        parent, _, last = rest.rpartition(".")
        if top != "harness" or not (rest in MOVED or parent in MOVED):
            return None
        new = MOVED.get(rest) or f"{MOVED[parent]}.{last}"
        return ModuleSpec(name, self, loader_state=f"harness.{new}")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
