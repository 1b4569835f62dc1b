"""What importing a file changes outside it. For that a run may need a file of which it reads no name."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tile_analysis.syntax.trees import dotted_parts, walk
from tile_server.run.sources.imports import Import, dotted_reads, imports_of
from tile_server.run.sources.outlines import Outline

# What later imports, the compiler or a reference may depend on.
_SURROUNDINGS = (
    "sys.path.",
    "sys.modules.",
    "site.",
    "os.chdir.",
    "torch.library.",
    "triton.knobs.",
    "triton.runtime.",
)
_PATCHED = ("triton.", "builtins.")  # These count if they are assigned to, and not if they are called.
_ENVIRONMENT = ("os.environ.", "os.putenv.")
_COMPILER_VARIABLES = ("TRITON", "CUDA", "HIP", "ROC", "AMD", "NV", "PTXAS", "LLVM", "MLIR", "DISABLE_", "USE_IR")


class Change(NamedTuple):
    """An assignment to, or a call of, something that is imported."""

    source: Import
    path: str  # Such as `os.environ.setdefault.`
    keys: list[str]  # The items that it names. None are known if this is empty.
    is_call: bool

    def affects_any_run(self, strings: set[str]) -> bool:
        """`strings` are those in the code that runs, where any variable that it reads would be named."""
        if self.source.level:
            return False
        if self.path.startswith(_ENVIRONMENT):
            return not self.keys or any(key in strings or key.startswith(_COMPILER_VARIABLES) for key in self.keys)
        return self.path.startswith(_SURROUNDINGS) or (not self.is_call and self.path.startswith(_PATCHED))


def changes_on_import(outline: Outline) -> list[Change]:
    """By its top-level code, by the functions that this mentions, and by the decorators that may register something."""
    code = list(outline.eager)
    for node in code:
        for name, *_ in dotted_reads([node]):
            code += [statement for statement in outline.lazy.get(name, ()) if statement not in code]
    decorators = [node for statement in outline.statements for node in getattr(statement, "decorator_list", ())]
    return changes_in(outline, [*code, *(ast.Expr(_as_call(decorator)) for decorator in decorators)])


def changes_in(outline: Outline, code: Iterable[ast.AST]) -> list[Change]:
    nodes = walk(*code)
    imports = [*outline.imports, *(found for node in nodes for found in imports_of(node))]
    changes = []
    for target, keys, is_call in _targets(nodes):
        name, *attributes = dotted_parts(target) or [""]
        for found in imports:
            if found.bound_name == name:
                changes.append(Change(found, ".".join([*found.bound_path, *attributes, ""]), keys, is_call))
    return changes


def _as_call(decorator: ast.expr) -> ast.Call:
    return decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])


def _targets(nodes: list[ast.AST]) -> Iterator[tuple[ast.expr, list[str], bool]]:
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield node, [], False
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node.value, _keys([node.slice]), False
            case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[owner, *_])):
                yield owner, [], False
            case ast.Expr(value=ast.Call() as call):
                keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
                yield call.func, [*_keys(call.args[:1]), *keywords], True


def _keys(nodes: list[ast.expr]) -> list[str]:
    keys = [key for node in nodes for key in (node.keys if isinstance(node, ast.Dict) else [node])]
    return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
