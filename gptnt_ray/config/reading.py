"""Read text, YAML, JSON and TOML as editors really save them, and within the limits."""

import copy
import json
import re
import tomllib
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import rapidjson
import webencodings
import yaml

from gptnt_ray.config.errors import DEEPEST_NESTING, LARGEST_FILE_MIB, LARGEST_YAML_MIB, MOST_YAML_VALUES, InputError

_TOO_DEEP = f"it is nested more than {DEEPEST_NESTING} levels deep."
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}:]|//.*|/\*(?s:.*?)\*/')
_YAML_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")


def decode_text(raw: bytes, source: object, *, errors: str = "strict") -> str:
    """Decode UTF-8, or UTF-16 with a byte-order mark, and end each line with a line feed.

    With `errors="replace"`, bytes that are not text are no error.
    """
    try:
        text: str = webencodings.decode(raw, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        line = len(re.split(r"\r\n?|\n", error.object[: error.start].decode(error.encoding)))
        raise InputError(f"{source}: line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, largest_mib: int = LARGEST_FILE_MIB) -> str:
    """Read a text file that is within the size limit."""
    return decode_text(read_bytes(path, largest_mib), path)


def read_bytes(path: Path, largest_mib: int = LARGEST_FILE_MIB) -> bytes:
    """Read a file that is within the size limit."""
    try:
        if path.stat().st_size > largest_mib * 2**20:
            raise InputError(f"{path}: the file is larger than the limit of {largest_mib} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_yaml(path: Path) -> Any:
    """Read a YAML file as plain data."""
    return parse_yaml(read_text(path, LARGEST_YAML_MIB), path)


def parse_yaml(text: str, source: object) -> Any:
    """Parse YAML. A repeated key is refused, and so is a number that YAML reads as no person would."""
    try:
        return copy.deepcopy(_load_yaml(text))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        hint = " Indent with spaces, not tabs." if "'\\t'" in cause else ""
        hint += " It holds a no-break space: use plain spaces." if "\xa0" in text else ""
        raise InputError(f"{source}: {place}broken YAML: {cause}.{hint}") from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: broken YAML: {error}") from None
    except (LookupError, AttributeError, TypeError):  # how PyYAML refuses a value such as `!!bool maybe`
        raise InputError(f"{source}: broken YAML: a value does not fit its `!!` tag.") from None


def read_json(path: Path) -> Any:
    """Read a JSON file as plain data."""
    return parse_json(read_text(path), path)


def parse_json(text: str, source: object) -> Any:
    """Parse JSON, which may have comments. A repeated key is refused."""
    return _parsed(text, source, "JSON", _load_json)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file as plain data."""
    return dict(_parsed(read_text(path), path, "TOML", tomllib.loads))


def _parsed(text: str, source: object, language: str, parse: Callable[[str], Any]) -> Any:
    try:
        data = parse(text)
    except json.JSONDecodeError as error:
        is_after_comma = error.doc[: error.pos].rstrip().endswith(",") and error.doc.startswith(("}", "]"), error.pos)
        cause = "there is a comma after the last item" if is_after_comma else error.msg
        raise InputError(f"{source}: line {error.lineno}, column {error.colno}: broken JSON: {cause}.") from None
    except ValueError as error:
        raise InputError(f"{source}: broken {language}: {error}.") from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}") from None
    if _is_deeper(data, DEEPEST_NESTING):
        raise InputError(f"{source}: {_TOO_DEEP}")
    return data


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)


@lru_cache(maxsize=16)
def _load_yaml(text: str) -> Any:
    """Parse with a cache, since planning reads a player's file several times."""
    return yaml.load(text, _CheckingLoader)


def _load_json(text: str) -> Any:
    try:
        return _UniqueKeyDecoder(parse_mode=rapidjson.PM_COMMENTS)(text)
    except KeyError:
        raise _repeated_key_error(text) from None
    except rapidjson.JSONDecodeError as error:
        place, _, cause = str(error).partition(": ")  # "Parse error at offset 7: ...", which counts bytes
        before = text.encode()[: int(place.split()[-1])].decode(errors="ignore")
        raise json.JSONDecodeError(cause.rstrip("."), text, len(before)) from None


class _UniqueKeyDecoder(rapidjson.Decoder):
    """Raises KeyError for a repeated key, where plain JSON keeps the last value and silently drops a setting."""

    def start_object(self) -> list[tuple[str, Any]]:
        return []

    def end_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise KeyError
        return mapping


def _repeated_key_error(text: str) -> json.JSONDecodeError:
    """Find the first repeated key. The parser does not say where a key stands."""
    open_objects: list[set[str]] = []
    for before, token in pairwise(each for each in _JSON_TOKEN.finditer(text) if not each[0].startswith("/")):
        if before[0] == "{":
            open_objects.append(set())
        elif before[0] == "}":
            open_objects.pop()
        elif token[0] == ":":
            if (key := json.loads(before[0])) in open_objects[-1]:
                break
            open_objects[-1].add(key)
    return json.JSONDecodeError(f"the key {key!r} is given twice", text, before.start())


class _CheckingLoader(yaml.SafeLoader):
    """Checks the document as its aliases would expand it, before anything is built from it."""

    def construct_document(self, node: yaml.Node) -> Any:
        self._values = 0
        self._check(node, DEEPEST_NESTING)
        return super().construct_document(node)

    def _check(self, node: yaml.Node, levels: int) -> None:
        self._values += 1
        if self._values > MOST_YAML_VALUES:
            raise InputError(f"with its aliases expanded, it holds more than {MOST_YAML_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            _check_decimal(node)
            return
        if levels == 0:
            raise InputError(f"line {node.start_mark.line + 1}: {_TOO_DEEP}")
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _check_unique_keys(node)
            children = chain.from_iterable(node.value)
        for child in children:
            self._check(child, levels - 1)


def _check_unique_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:  # plain YAML keeps the last, which silently drops a setting
            raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark)
        seen.add(key.value)


def _check_decimal(node: yaml.ScalarNode) -> None:
    """Refuse YAML 1.1's octal and base-60 numbers. The message leaves the value out, since it may be a key."""
    if node.tag not in _YAML_NUMBER_TAGS:
        return
    if ":" in node.value:
        problem = "YAML reads digits with a colon in base 60, so 1:30 would be 90. Write a plain number"
    elif re.fullmatch(r"[-+]?0+[1-7][0-7]+", node.value.replace("_", "")):  # 007 is 7 either way
        problem = "YAML reads a leading zero as octal, so 010 would be 8. Remove the zero"
    else:
        return
    place = f"line {node.start_mark.line + 1}, column {node.start_mark.column + 1}"
    raise InputError(f"{place}: this value is ambiguous. {problem}, or put quotes around text.")
