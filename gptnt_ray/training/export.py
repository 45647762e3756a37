"""Write examples to a file that a trainer reads, a few at a time."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from PIL import Image
from pydantic_core import to_json

from gptnt_ray.analysis.export import check_is_no_result
from gptnt_ray.config.errors import InputError, needing, unknown
from gptnt_ray.game.chat import ChatMessage, SentMessage, as_text
from gptnt_ray.system.writing import replacing
from gptnt_ray.training.examples import Example, Examples

Form = Literal["messages", "openai", "trl"]
Row = dict[str, Any]
_GROUP_BYTES = 2**24


def export(examples: Examples, path: Path, form: Form = "messages") -> int:
    """Write a .jsonl or a .parquet file, and give its number of rows. With no row, nothing is written."""
    if (ending := path.suffix.lower()) not in _WRITERS:
        raise InputError(f"--output {path}: {unknown('ending', path.suffix, _WRITERS)}")
    if form == "openai" and ending != ".jsonl":
        raise InputError(f"--output {path}: OpenAI reads only .jsonl.")
    check_is_no_result(path, "--output")
    with replacing(path) as draft:
        if not (count := _WRITERS[ending](examples, draft, form)):
            raise InputError("there is nothing to export, so no file was written.")
    return count


def _pictures(example: Example) -> list[bytes]:
    return [item for message in example.messages for item in message.content if isinstance(item, bytes)]


def _row(example: Example, messages: list[ChatMessage], form: Form) -> Row:
    """Lay an example out. TRL learns every reply in `messages`, unless a turn is also split at its own."""
    chats = {"messages": messages, "prompt": messages[:-1], "completion": messages[-1:]}
    return {name: chats[name] for name in _chat_columns(form, is_turn=not example.is_conversation)} | example.columns


def _chat_columns(form: Form, *, is_turn: bool) -> tuple[str, ...]:
    if not is_turn:
        return ("messages",)
    return ("prompt", "completion") if form == "trl" else ("messages", "prompt", "completion")


def _line(example: Example, form: Form) -> Row:
    """Give a row of a .jsonl file. OpenAI's format marks a reply that is not to be learnt by its weight."""
    if (has_pictures := bool(_pictures(example))) and form == "trl":
        raise InputError("--form trl: TRL reads pictures only from a .parquet file.")
    chat = [(_in_rgb(message) if form == "openai" else message).as_chat() for message in example.messages]
    chat = chat if has_pictures else as_text(chat)
    if form == "openai":  # it takes no further keys
        chat = [{"role": message["role"], "content": message["content"]} for message in chat]
    earlier = {} if example.is_conversation else {"weight": 0}
    weighed = [*(each | earlier if each["role"] == "assistant" else each for each in chat[:-1]), chat[-1]]
    if form == "openai":
        return {"messages": weighed}
    if has_pictures:  # TRL could not read it, so the pictures are not written twice
        return {"messages": weighed, **example.columns}
    return _row(example, chat, form) | ({} if form == "trl" and earlier else {"messages": weighed})


def _write_lines(examples: Examples, path: Path, form: Form) -> int:
    count = 0
    with path.open("wb") as file:
        for example in examples:
            file.write(to_json(_line(example, form), ensure_ascii=True) + b"\n")
            count += 1
    return count


def _in_rgb(message: SentMessage) -> SentMessage:
    """OpenAI's fine-tuning passes over an example with a palette picture."""
    return message._replace(content=tuple(item if isinstance(item, str) else _rgb(item) for item in message.content))


@lru_cache(maxsize=128)
def _rgb(png: bytes) -> bytes:
    Image.open(io.BytesIO(png)).convert("RGB").save(converted := io.BytesIO(), "PNG")
    return converted.getvalue()


class _WiderSchemaError(Exception):
    """An example has pictures or reasoning, and the file so far has no place for them."""


def _write_parquet(examples: Examples, path: Path, form: Form) -> int:
    """Write only the fields that are used, since a text model's trainer refuses the others. So it may start again."""
    fields: set[str] = set()
    while True:
        try:
            return _write_table(examples, path, form, fields)
        except _WiderSchemaError as error:
            fields.update(error.args)


def _write_table(examples: Examples, path: Path, form: Form, fields: set[str]) -> int:
    with needing("pyarrow", "a .parquet export"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

    text = pa.string()
    content = pa.list_(pa.struct({"type": text, "text": text})) if "images" in fields else text
    chat = pa.list_(pa.struct({"role": text, "content": content, **dict.fromkeys(fields & {"reasoning"}, text)}))
    columns = dict.fromkeys(_chat_columns(form, is_turn=not examples.selection.whole_conversations), chat)
    features = {}
    if "images" in fields:
        columns["images"] = pa.list_(pa.struct({"bytes": pa.binary(), "path": text}))
        features["images"] = [{"_type": "Image"}]  # so that `datasets` decodes them
    types = {str: text, int: pa.int64(), float: pa.float64()}
    columns |= {name: types[kind] for name, kind in examples.selection.columns.items()}
    schema, count = pa.schema(columns, {"huggingface": json.dumps({"info": {"features": features}})}), 0
    with ParquetWriter(path, schema, compression="zstd") as writer:
        for group in _groups(examples):
            writer.write_table(pa.Table.from_pylist([_table_row(each, form, fields) for each in group], schema))
            count += len(group)
    return count


def _groups(examples: Iterable[Example]) -> Iterator[list[Example]]:
    group, size = [], 0
    for example in examples:
        group.append(example)
        size += sum(len(item) for message in example.messages for item in message.content)
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _table_row(example: Example, form: Form, fields: set[str]) -> Row:
    pictures = _pictures(example)
    used = {"images": bool(pictures), "reasoning": any(message.reasoning for message in example.messages)}
    if missing := [name for name in used if used[name] and name not in fields]:
        raise _WiderSchemaError(*missing)
    if "images" not in fields:
        return _row(example, as_text(message.as_chat() for message in example.messages), form)
    chat = [
        {"role": message.role, "content": [*map(_part, message.content)], "reasoning": message.reasoning}
        for message in example.messages
    ]
    return {**_row(example, chat, form), "images": [{"bytes": png} for png in pictures]}


def _part(item: str | bytes) -> dict[str, str]:
    return {"type": "text", "text": item} if isinstance(item, str) else {"type": "image"}


_WRITERS: dict[str, Callable[[Examples, Path, Form], int]] = {".jsonl": _write_lines, ".parquet": _write_parquet}
