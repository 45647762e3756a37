"""Read text, YAML, JSON and TOML as editors really save them, and within the limits."""

import codecs
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from gptnt_ray.config.errors import DEEPEST_NESTING, LARGEST_FILE_MIB, LARGEST_YAML_MIB, MOST_YAML_VALUES, InputError

_TOO_DEEP = f"it is nested more than {DEEPEST_NESTING} levels deep."
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'


def read_text(path: Path, largest_mib: int = LARGEST_FILE_MIB) -> str:
    """The file's text, whatever its byte-order mark and line ends."""
    try:
        if path.stat().st_size > largest_mib * 2**20:
            raise InputError(f"{path}: the file is larger than the limit of {largest_mib} MiB.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, LARGEST_YAML_MIB), path)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _CheckingLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        hint = " Indent with spaces, not tabs." if "'\\t'" in cause else ""
        hint += " It holds a no-break space: use plain spaces." if "\xa0" in text else ""
        raise InputError(f"{source}: {place}broken YAML: {cause}.{hint}") from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}") from None
    except _OverLimitError as error:
        raise InputError(f"{source}: {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: broken YAML: {error}") from None
    except (LookupError, AttributeError, TypeError):  # how PyYAML refuses a value such as `!!bool maybe`
        raise InputError(f"{source}: broken YAML: a value does not fit its `!!` tag.") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, source: object) -> Any:
    return _parsed(text, source, "JSON", _load_json)


def read_toml(path: Path) -> dict[str, Any]:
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


def _load_json(text: str) -> Any:
    """Comments become spaces, so that every line and column stays where it was."""
    if "//" in text or "/*" in text:
        pattern = rf"({_JSON_STRING})|//.*|/\*(?s:.*?)\*/"
        text = re.sub(pattern, lambda found: found[1] or re.sub(".", " ", found[0]), text)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            _refuse_repeated_key(text)
        return mapping

    return json.loads(text, object_pairs_hook=without_repeats)


def _refuse_repeated_key(text: str) -> None:
    """The parser does not say where a key stands, so the text is gone through again."""
    open_objects: list[set[str]] = []
    for token in re.finditer(rf"({_JSON_STRING})(\s*:)?|[{{}}]", text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in open_objects[-1]:
                raise json.JSONDecodeError(f"the key {key!r} is given twice", text, token.start())
            open_objects[-1].add(key)


class _OverLimitError(Exception):
    pass


class _CheckingLoader(yaml.SafeLoader):
    """Goes through the document as its aliases would expand it, before anything is built from it."""

    def construct_document(self, node: yaml.Node) -> Any:
        self._values = 0
        self._check(node, DEEPEST_NESTING)
        return super().construct_document(node)

    def _check(self, node: yaml.Node, levels: int) -> None:
        self._values += 1
        if self._values > MOST_YAML_VALUES:
            raise _OverLimitError(f"with its aliases expanded, it holds more than {MOST_YAML_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return
        if levels == 0:
            raise _OverLimitError(f"line {node.start_mark.line + 1}: {_TOO_DEEP}")
        is_mapping = isinstance(node, yaml.MappingNode)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)) if is_mapping else ():
            if key.value in seen:  # plain YAML keeps the last, which silently drops a setting
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        for inner in (part for pair in node.value for part in pair) if is_mapping else node.value:
            self._check(inner, levels - 1)
