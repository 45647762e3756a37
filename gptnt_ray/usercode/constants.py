"""A node imports a user's modules anew, so a constant that was changed after its import would silently go back."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from gptnt_ray.config.errors import InputError
from gptnt_ray.usercode.code import Code

_PLAIN = (type(None), bool, int, float, str, tuple)


def check_constants(code: Code) -> None:
    """Only a plain value that the files themselves assign just once can be judged."""
    trees = {}
    for path in (path for path in code.files if path.endswith(".py")):
        with suppress(SyntaxError, ValueError):
            trees[path] = ast.parse(code.files[path])
    nodes = {path: list(ast.walk(tree)) for path, tree in trees.items()}
    attributes = {n.attr for each in nodes.values() for n in each if isinstance(n, ast.Attribute) and _is_stored(n)}
    for path, tree in trees.items():
        module = ".".join(PurePosixPath(path).with_suffix("").parts).removesuffix(".__init__")
        stores = Counter(name for node in nodes[path] for name in _names_bound_by(node))
        for place, written, found in _constants(tree.body, sys.modules.get(module), module):
            name = place.rpartition(".")[2]
            if stores[name] == 1 and name not in attributes and type(found) in _PLAIN and found != written:
                raise InputError(
                    f"{place} is not what {path} says, and only the file travels. Reload the module if you have "
                    "edited it. To vary a value, give it to an instance, as in Terse(limit=3)."
                )


def _constants(body: list[ast.stmt], owner: object, prefix: str) -> Iterator[tuple[str, object, object]]:
    """Each one's dotted name, its value in the file, and its value in this process."""
    members = getattr(owner, "__dict__", {})
    for statement in body:
        match statement:
            case ast.ClassDef(name=name):
                yield from _constants(statement.body, members.get(name), f"{prefix}.{name}")
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                with suppress(ValueError, TypeError, KeyError):
                    if type(written := ast.literal_eval(value)) in _PLAIN:
                        yield f"{prefix}.{name}", written, members[name]


def _names_bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.alias):
        return [node.asname or node.name]
    return [node.id] if isinstance(node, ast.Name) and _is_stored(node) else []


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)
