"""Refuse functions whose file was edited after its import. They would run as they were, under the new file's hash."""

from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from inspect import isfunction, unwrap
from pathlib import Path
from types import CodeType, FunctionType

from gptnt_ray.config.errors import InputError
from gptnt_ray.usercode.code import Code


def check_is_not_edited(code: Code, *values: object) -> None:
    """Raise InputError if a function in these loaded modules, or among `values`, is not in its file as it stands."""
    for name, module in code.loaded().items():
        if type(module.__loader__) is not SourceFileLoader or module.__file__ is None:  # others may rewrite code
            continue
        path = Path(module.__file__)
        in_file = set(_within(compile(path.read_bytes(), path, "exec", dont_inherit=True)))
        functions = (each for value in (*values, *vars(module).values()) for each in _functions_of(value, name))
        loaded = (each.__code__ for each in functions if each.__globals__ is vars(module))
        if any(Path(each.co_filename).name == path.name and each not in in_file for each in loaded):
            raise InputError(f"{path.name} was edited after it was imported. Reload {name}, and take its names anew.")


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _functions_of(value: object, module: str) -> Iterator[FunctionType]:
    """Give a function itself, or the methods of a class of this module or of its instance."""
    kind = value if isinstance(value, type) else type(value)
    for member in vars(kind).values() if kind.__module__ == module else [value]:
        if isfunction(member) and isfunction(inner := unwrap(member)):
            yield inner
