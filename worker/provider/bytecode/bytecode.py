"""Saves bytecode in a folder. Valid from 3.6.

Its arguments are the folder, modules to import, "--", and packages of which it runs nothing.
"""

import ast
import importlib
import os
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name
from typing import Iterator, List, Optional

FOLDER = sys.argv[1]
PARTING = sys.argv.index("--")
# What is left by then is compiled by the cells that need it.
SECONDS_FOR_PACKAGES = 30


def _save(_loader: object, path: str, data: bytes, **_options: object) -> None:
    saved = FOLDER + os.path.realpath(path)
    os.makedirs(os.path.dirname(saved), exist_ok=True)
    with open(saved + ".part", "wb") as file:
        file.write(data)
    os.rename(saved + ".part", saved)


def _top_modules(package: str) -> List[str]:
    """Those of scikit-learn are sklearn."""
    try:
        files = importlib.import_module("importlib.metadata").files(package) or []
    except ImportError:  # Python is older than 3.8, or knows the package by another name.
        files = []
    found = [file.parts[0] for file in files if file.parts[1:] == ("__init__.py",)]
    return found or [package.replace("-", "_")]


def _find(name: str) -> Optional[ModuleSpec]:
    """Unlike importlib.util.find_spec, this does not import the module's parents."""
    spec, path = None, None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, path)
        if spec is None:
            return None
        path = list(spec.submodule_search_locations or [])
    return spec


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Lists what a module may import as it loads."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from (base + "." + alias.name for alias in node.names)
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
        for child in node.orelse:
            yield from _imports(child, package)
    elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.expr)):
        for inner in ast.iter_child_nodes(node):
            yield from _imports(inner, package)


def _compile(name: str) -> List[str]:
    """Compiles a module that has no bytecode, and then returns what it imports."""
    spec = _find(name)
    if spec is None or not isinstance(spec.loader, SourceFileLoader) or spec.cached is None:
        return []
    if os.path.exists(spec.cached):
        return []
    loader = spec.loader
    loader.get_code(spec.name)
    package = name if spec.submodule_search_locations else name.rpartition(".")[0]
    return list(_imports(ast.parse(loader.get_data(loader.path)), package))


def _compile_packages(packages: List[str]) -> None:
    deadline = time.monotonic() + SECONDS_FOR_PACKAGES
    waiting = [module for package in packages for module in _top_modules(package)]
    seen = {"", *sys.modules}
    while waiting and time.monotonic() < deadline:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        try:
            waiting += _compile(name)
        except Exception:  # A file that cannot be compiled is for a cell to show.
            continue


setattr(SourceFileLoader, "set_data", _save)  # noqa: B010
sys.dont_write_bytecode = False
for module_name in sys.argv[2:PARTING]:
    try:
        importlib.import_module(module_name)
    except Exception:  # It may be absent, and any other fault is for a cell to show.
        continue
_compile_packages(sys.argv[PARTING + 1 :])
os._exit(0)  # A framework is slow to shut down.
