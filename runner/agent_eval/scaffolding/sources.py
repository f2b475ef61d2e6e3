"""The project's Python files as syntax trees. Nothing is imported, so no model can be called."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from agent_eval.trials.workspace import ProjectFiles

Function = ast.FunctionDef | ast.AsyncFunctionDef

_NOT_THE_AGENT = frozenset({"build", "dist", "docs", "evals", "site-packages", "test", "tests"})
_LARGEST_SOURCE = 2**20


@dataclass(frozen=True)
class Source:
    file: str
    text: str
    tree: ast.Module

    @property
    def module(self) -> str:
        return self.file.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def imported(self) -> dict[str, str]:
        """The top-level package that each imported name comes from."""
        names: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                names |= {alias.asname or _package(alias.name): _package(alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names |= {alias.asname or alias.name: _package(node.module) for alias in node.names}
        return names

    @cached_property
    def on_import(self) -> list[ast.AST]:
        """The nodes that run when it is imported."""
        statements = (node for node in self.tree.body if not isinstance(node, Function | ast.ClassDef))
        return [node for each in statements if each is not self.main_block for node in ast.walk(each)]

    @cached_property
    def main_block(self) -> ast.If | None:
        tests = (node for node in self.tree.body if isinstance(node, ast.If))
        return next((node for node in tests if ast.unparse(node.test) == "__name__ == '__main__'"), None)

    def folder_for_imports(self, sources: list["Source"]) -> str | None:
        if any(isinstance(node, ast.ImportFrom) and node.level for node in self.nodes):
            return None
        folder = self.file.rpartition("/")[0]
        neighbours = {
            each.file.removeprefix(f"{folder}/").partition("/")[0].removesuffix(".py")
            for each in sources
            if each.file.startswith(f"{folder}/") and each is not self
        }
        return folder if folder not in ("", "src") and neighbours & set(self.imported.values()) else None

    @property
    def functions(self) -> list[Function]:
        return [node for node in self.tree.body if isinstance(node, Function)]

    @property
    def classes(self) -> list[ast.ClassDef]:
        return [node for node in self.tree.body if isinstance(node, ast.ClassDef)]


def agent_files(project: Path) -> list[str]:
    """What a trial's copy of the project holds, less tests, builds and hidden files."""
    return sorted(
        name
        for name in ProjectFiles(project).files
        if not any(part in _NOT_THE_AGENT or part.startswith((".", "test_", "conftest")) for part in name.split("/"))
    )


def read_sources(project: Path, files: list[str]) -> list[Source]:
    sources = []
    for name in files:
        if name.endswith(".py") and (project / name).stat().st_size <= _LARGEST_SOURCE:
            content = (project / name).read_bytes()
            try:
                with warnings.catch_warnings(action="ignore"):
                    source = Source(name, content.decode(errors="replace"), ast.parse(content))
            except (SyntaxError, ValueError, RecursionError):
                continue  # a template, or written for a newer Python than ours
            if all(map(str.isidentifier, source.module.split("."))):
                sources.append(source)
    return sources


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for a name, or for what a call or a subscript applies to."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return dotted(node.func)
    if isinstance(node, ast.Subscript):
        return dotted(node.value)
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST | None) -> str:
    return dotted(node).rpartition(".")[2]


def literal(node: ast.expr | None) -> Any:
    """The value of a literal that YAML can hold, or None."""
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(literal, items))
        case ast.Dict():
            return {key: literal(value) for key, value in entries(node).items()}
    return None


def entries(node: ast.Dict) -> dict[str, ast.expr]:
    pairs = zip(map(literal, node.keys), node.values, strict=True)
    return {key: value for key, value in pairs if isinstance(key, str)}


def assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr | None, ast.expr | None]]:
    """Each name that the block assigns or annotates, with its value and its annotation."""
    for node in body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]):
                yield name, node.value, None
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, node.value, node.annotation


def _package(module: str) -> str:
    return module.partition(".")[0]
