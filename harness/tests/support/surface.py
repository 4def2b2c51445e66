"""The package's public names and signatures, as a release's are listed in data/format-1.

To list a release: `python surface.py > names.json`, with that release installed.
"""

import ast
import dataclasses
import inspect
import json
import pkgutil
from importlib import import_module


def parameters(thing):
    """`*` before a keyword-only one and `=` after one with a default. None for no callable."""
    if not callable(thing) or not (
        inspect.isroutine(thing) or dataclasses.is_dataclass(thing) or _has_init(thing)
    ):
        return None
    marks = {
        inspect.Parameter.KEYWORD_ONLY: "*",
        inspect.Parameter.VAR_POSITIONAL: "...",
        inspect.Parameter.VAR_KEYWORD: "**",
    }
    return [
        marks.get(one.kind, "") + one.name + "=" * (one.default is not one.empty)
        for one in inspect.signature(thing).parameters.values()
    ]


def _has_init(thing):
    return inspect.isclass(thing) and inspect.isfunction(vars(thing).get("__init__"))


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from ((n.id, node) for n in ast.walk(target) if isinstance(n, ast.Name))


def _of_module(module):
    names = dict.fromkeys(getattr(module, "__all__", ()))
    with open(module.__file__) as file:
        defined = list(_defined(ast.parse(file.read()).body))
    for name, node in defined:
        if name.startswith("_"):
            continue
        thing = getattr(module, name)
        names[name] = parameters(thing) if hasattr(node, "body") else None
        for member, inner in _defined(node.body) if isinstance(node, ast.ClassDef) else ():
            if not member.startswith("_") and not isinstance(inner, ast.AnnAssign):
                is_method = isinstance(inner, ast.FunctionDef)
                names[f"{name}.{member}"] = (
                    parameters(getattr(thing, member)) if is_method else None
                )
    return names


if __name__ == "__main__":
    found = pkgutil.walk_packages(import_module("harness").__path__, "harness.")
    modules = [m.name for m in found if ".tests" not in m.name and "__main__" not in m.name]
    rows = (
        f"{json.dumps(name)}: {json.dumps(_of_module(import_module(name)))}" for name in modules
    )
    print("{\n" + ",\n".join(rows) + "\n}")
