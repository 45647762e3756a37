"""What a secret is, and how its value is kept out of files, messages, hashes and packages.

A value is a secret by its name (`api_key`, `--hf-token`), by its shape (`sk-...`), or by where it came from: a
header, a cookie, a URL's credentials or query, or a long word from `.env` or from a variable that a config refers to.
A name that says that the value is something else, such as `TOKENIZER_PATH` or `password_hint`, overrules its origin.
"""

import base64
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from dotenv import dotenv_values, load_dotenv

from gptnt_ray.config.env_file import env_file_text, refuse_uploaded_env_files, refuse_uploaded_keys

HIDDEN = "[hidden]"
NO_KEY = "no-key-in-a-mock-game"
REFERENCE = re.compile(r"(?<!\\)\$\{oc\.env:\s*(\w+)\s*(?:,([^${}]*))?\}")
"""A config's reference to a variable. The groups are its name and its default."""

Place = tuple[str, ...]
"""The keys that lead to a value. A list's positions are left out."""

_QUALIFIERS = ("api", "access", "auth", "bearer", "hf", "private", "secret", "session")
_SECRET_WORD = re.compile(
    rf"({'|'.join(_QUALIFIERS)})?(key|token|secret)"
    r"|\w*passw(or)?d|passphrase|pass|pat|authorization|auth|bearer|cookie|credentials?|sig|signature|webhook|dsn"
)
# After one of these, a token is a piece of text and a key is an index.
_NOT_SECRET_AFTER = {
    *("bos", "eos", "pad", "unk", "sep", "mask", "stop", "start", "end", "special", "image", "think", "reasoning"),
    *("first", "last", "next", "per", "max", "min", "cache", "sort", "primary", "public", "second", "single"),
    "mission",
}
_PUBLIC_ENDINGS = {
    *("path", "file", "dir", "folder", "home", "url", "uri", "endpoint", "host", "region", "name", "model", "target"),
    *("hint", "prompt", "template", "format", "mode", "type", "version", "revision", "effort", "parser", "sequences"),
    *("strategy", "policy", "method", "style", "beta", "betas", "features", "tier"),
}
_SECRET_SECTION = re.compile(r"(headers|(^|default_|extra_)query|cookies|credentials|secrets|auth)$", re.IGNORECASE)
_PUBLIC_HEADERS = {
    *("accept", "accept-encoding", "connection", "content-type", "user-agent", "http-referer", "x-title"),
    *("_target_", "_convert_"),
}
_FEATURE_ENDINGS = {
    *("beta", "betas", "version", "revision", "feature", "features", "model", "deployment", "provider", "adapter"),
    *("lora", "quantization", "effort", "reasoning", "thinking", "mode", "tier", "priority", "type"),
}
_ABOUT_THE_CALLER = {
    *("client", "app", "sdk", "package", "runtime", "stainless", "agent", "content"),
    *("trace", "traceparent", "tracestate"),
}
_TRACKING_LABELS = {
    *("WANDB_ENTITY", "WANDB_PROJECT", "WANDB_RUN_GROUP", "WANDB_TAGS"),
    *("OTEL_RESOURCE_ATTRIBUTES", "OTEL_TRACES_SAMPLER"),
}
_PLACEHOLDERS = {"", "-", "???", "none", "null", "empty", "dummy", "unused", "not-needed", "bearer", "basic"}
# The parts of a manifest or a run's record that hold free-form settings. The rest is names and users' prose.
_SETTINGS = (
    *("model_settings", "model", "args", "env", "command", "address"),
    *("engine_args", "engine_variables", "command_flags", "weights"),
)

_SHAPE = re.compile(
    r"(?<![\w-])(?:sk-(?=[\w-]*\d)[\w-]{16,}|AIza[\w-]{30,}|(?:hf|ghp|gsk)_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})"
    r"|PRIVATE KEY-----|(?<=\bBearer )(?=[\w.-]*\d)[\w.-]{12,}"
)
_BASIC = re.compile(r"(?<=\bBasic )(?=[A-Za-z+/]*\d)[A-Za-z\d+/]{16,}=*")  # a client may have encoded a key
_URL = re.compile(r"://(?:([^\s/'\"{}]+)@)?[^\s/?'\"]*([^\s?#'\"]*)(?:\?([^\s#'\"]*))?")
_ARGUMENT = re.compile(r"""(?:^|(?<=[\s=,]))(?:--?([\w.-]+)[= ]|(\w+)=)(?=['"]([^'"]+)['"]|['"]?([^\s'"-][^\s'"]*))""")
_PROSE = re.compile(r"(?!(bearer|basic|token|key|api-?key)\s+\S+$)[^\s=]{1,19}(\s+[^\s=]{1,19})+", re.IGNORECASE)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{16}")
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_BLANK = re.compile(rf"{re.escape(HIDDEN)}|\$[A-Z_]+|{{[a-z_]+}}")  # what a shell or a launcher fills in
_VARIABLE_NAME = re.compile(r"[A-Z\d]+(_[A-Z\d]+)+")
_JSON_PAIR = re.compile(r'"([\w.-]+)\\?"\s*:\s*\\?"([^"\\]+)')
# The value has a digit and is no variable's name, which spares prose and the words of the Password module.
_ASSIGNMENT = re.compile(
    r"(?<![\w-])([\w-]+)\\?['\"]?(?:: *str)? *[:=] *(\\?['\"])?(?=(?![A-Z0-9_]+\b)(?=[\w+/=.-]*\d)([\w+/=.-]{8,}))"
)
_SETTING = re.compile(r"""(?:--([\w-]+) |(?<![\w-])([\w-]+)['"]?[:=]) *['"]?(?:Bearer )?(?=([^\s'",}\]]+))""")
_SHORTEST, _SHORTEST_VAGUELY_NAMED, _SHORTEST_UNNAMED = 6, 8, 16
_LONGER_THAN_A_WORD = 20
_DEEPEST_OBJECT = 8  # a fallback's list, a wrapper, its model, the provider, a client inside a client, its headers

_remembered: dict[str, str] = {}
"""Where each secret that this process has met was found, by its value."""


def is_secret_name(name: str) -> bool:
    """Say whether a setting, flag or variable of this name holds a secret, whatever its value."""
    words = _words(name)
    return bool(words) and _is_secret_word(words, len(words) - 1)


def is_feature_header(name: str) -> bool:
    """Say whether a header chooses what the server does, as `anthropic-beta` and `api-version` do. It is no secret."""
    words = _words(name)
    is_secret = any(_is_secret_word(words, index) for index in range(len(words)))
    return not _FEATURE_ENDINGS.isdisjoint(words[-1:]) and _ABOUT_THE_CALLER.isdisjoint(words) and not is_secret


def is_unknown_header(name: str) -> bool:
    """Say whether a header's name is neither a secret's, nor a feature's, nor a usual one."""
    is_usual = name.casefold() in _PUBLIC_HEADERS or not _ABOUT_THE_CALLER.isdisjoint(_words(name))
    return not (is_usual or is_feature_header(name) or is_secret_name(name))


def is_prose(value: str) -> bool:
    """Say whether a value is several words, and not a key after its scheme, a cookie or a block of key material."""
    return bool(_PROSE.fullmatch(value.strip()))


def secrets_at(place: Place, value: object) -> set[str]:
    """Find the secrets in one value. It may be one as a whole, or hold some, as a URL or a command line can."""
    if not isinstance(value, str | int) or (isinstance(value, int) and len(str(value)) < _SHORTEST):
        return set()
    text = str(value).strip()
    found = {text} if _is_whole_secret(place, text) else set(_secrets_inside(place, text))
    return {each for each in found if each.casefold() not in _PLACEHOLDERS and not _BLANK.fullmatch(each)}


def secrets_in_text(text: str, *, is_code: bool = False) -> set[str]:
    """Find what looks like a secret in a message or a line of a file. In code, only a quoted value counts."""
    assigned = (found for found in _ASSIGNMENT.finditer(text) if found[2] or not is_code)
    return {*_SHAPE.findall(text), *(found[3] for found in assigned if is_secret_name(found[1]))}


def is_key_by_name(name: str, value: str) -> bool:
    """Say whether a value in a user's code is surely a key. There, `password` may hold a tip for that module."""
    if not is_secret_name(name) or _VARIABLE_NAME.fullmatch(value) or is_prose(value):
        return False
    if _words(name)[-1] == "password" and not re.search(r"\d", value):
        return False
    if _is_vague_name(name):
        return _is_long_word(value) and bool(_RANDOM.search(value))
    return len(_words(name)) > 1 or _is_long_word(value)


def code_without_secrets(text: str, keys: Collection[str] = ()) -> str:
    """Copy a text of a user's code for hashing, with HIDDEN in place of what is surely a key. `keys` are known ones."""
    named = (found[3] for found in _ASSIGNMENT.finditer(text) if found[2] and is_key_by_name(found[1], found[3]))
    known = (key for key in keys if len(key) >= _SHORTEST_VAGUELY_NAMED)
    return _replaced(text, {*named, *known, *_SHAPE.findall(text), *secrets_in_urls(text, only_named=True)})


def secrets_in_urls(text: str, *, with_path: bool = False, only_named: bool = False) -> Iterator[str]:
    """Find the credentials and query values of each URL. A provider's may also have a token in its path.

    With `only_named`, a query value counts only by its name, as suits a link in someone's code.
    """
    for credentials, path, query in _URL.findall(text):
        if credentials and credentials != HIDDEN:
            yield credentials
        for name, _, value in (pair.partition("=") for pair in query.split("&")):
            is_long = len(value) >= _SHORTEST and not (only_named or _is_public_name(name))
            if value and not value.startswith(("{", "$", HIDDEN)) and (is_long or is_secret_name(name)):
                yield value
        if with_path:
            yield from filter(_is_long_word, re.sub(r"/(deployments|models)/[^/]*", "", path).split("/"))


def masked(value: Any, also: Collection[str] = (), place: Place = ()) -> Any:
    """Copy settings, with HIDDEN in place of each secret. `also` are values that are known to be secrets."""
    if isinstance(value, dict):
        return {key: masked(inner, also, (*place, str(key))) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked(inner, also, inner_place) for inner_place, inner in _items(place, value)]
    found = secrets_at(place, value)
    if known := {secret for secret in also if isinstance(value, str) and secret in value}:
        found |= known & keys_in_environment() if place and _is_public_name(place[-1]) else known
    return _replaced(str(value).strip(), found) if found else value


def without_secrets(value: Any, also: Collection[str] = ()) -> Any:
    """Copy settings for hashing. A key that holds a secret is left out, so that its absence makes no difference."""

    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pruned(inner) for key, inner in value.items() if not is_left_out(str(key), inner)}
        return [pruned(inner) for inner in value] if isinstance(value, list) else value

    def is_left_out(name: str, value: Any) -> bool:
        return value == HIDDEN or (is_secret_name(name) and str(value).casefold() in _PLACEHOLDERS)

    return pruned(masked(value, {*also, *_long_secret_values()}))


def guessed_secrets(settings: Any, also: Collection[str] = ()) -> Iterator[str]:
    """Name each setting that is taken for a secret though its own name does not make that certain."""
    also = {*also, *_long_secret_values()}
    for place, value in _leaves((), settings):
        is_certain = is_secret_name(place[-1]) and not (_is_vague_name(place[-1]) or is_prose(str(value)))
        if masked(value, also, place) != value and not is_certain:
            yield ".".join(place)


def with_masked_settings(record: Any, also: Collection[str] = ()) -> Any:
    """Copy a manifest or a run's record for storing, and remember the secrets that were taken out of it."""
    also = {*also, *_long_secret_values()}

    def copied(value: Any, place: Place) -> Any:
        if place and place[-1] in _SETTINGS:
            remember_settings(value, place[-1:], source=".".join(place[:-1]))
            return masked(value, also, place[-1:])
        if isinstance(value, dict):
            return {key: copied(inner, (*place, str(key))) for key, inner in value.items()}
        return [copied(inner, place) for inner in value] if isinstance(value, list) else value

    return copied(record, ())


def load_env_file() -> None:
    """Take variables from `.env` in the working directory. What the shell has already set wins."""
    refuse_uploaded_env_files()
    refuse_uploaded_keys(_holds_a_key)
    load_dotenv(stream=io.StringIO(env_file_text()), interpolate=False)
    for name, value in os.environ.items():
        if name.endswith("_API_KEY"):  # a pasted key often ends in a space or a line end
            os.environ[name] = value.strip()
    for name, value in secret_variables():
        remember(value, name)


def saved_variables() -> dict[str, str | None]:
    """Read `.env`, which may differ from what the shell has set."""
    return dotenv_values(stream=io.StringIO(env_file_text()), interpolate=False)


def secret_variables() -> list[tuple[str, str]]:
    """List the names and values of the secrets in the environment and in `.env`."""
    saved = saved_variables()
    variables = (*saved.items(), *os.environ.items())
    return [(name, value) for name, value in variables if value and _is_secret_variable(name, value, name in saved)]


def keys_in_environment() -> set[str]:
    """Find the values of the variables that are secrets by their names, and not only by their origin."""
    return {value.strip() for name, value in os.environ.items() if _is_secret_variable(name, value, is_chosen=False)}


def variables_named_in(sources: Iterable[bytes]) -> dict[str, str]:
    """Find the variables that code needs on another machine: secrets, and what `.env` sets, but not PATH or HOME."""
    words = {word.decode() for source in sources for word in re.findall(rb"[A-Z][A-Z0-9_]+", source)}
    wanted = words & os.environ.keys() & {*saved_variables(), *dict(secret_variables())}
    return {name: os.environ[name] for name in sorted(wanted)}


def referenced_secrets(written: Any) -> dict[str, str]:
    """Find the secrets that an unresolved config takes from the environment, by variable."""
    found = {}
    for place, value in _leaves((), written):
        for name, default in REFERENCE.findall(str(value)):
            text = os.environ.get(name, default).strip(" '\"\n")
            if _is_secret_variable(name, text, is_chosen=not _is_public_name(place[-1])):
                found[name] = text
    return found


def variable_for(player: str, setting: str) -> str:
    """Name the variable that stands for a secret that was not stored. It is the player's own, and no vendor's."""
    return re.sub(r"[^A-Z0-9]+", "_", f"GPTNT_{player}_{setting}".upper()).strip("_")


def remember(secret: str, where: str) -> None:
    """Have `hide` remove a secret from now on, in each form in which a server may repeat it."""
    parts = {secret.strip(), re.sub(r"^\w+ ", "", secret.strip())}  # with and without a scheme, such as Bearer
    parts |= {pair.partition("=")[2].strip() for pair in secret.split(";")}  # cookies
    if ":" in secret:  # a URL's credentials travel as a header
        parts |= {*secret.split(":"), base64.b64encode(unquote(secret).encode(errors="replace")).decode()}
    for part in parts:
        quoted = (encode(part, safe="", errors="replace") for encode in (quote, quote_plus))
        for form in (part, unquote(part), json.dumps(part)[1:-1], part.replace("/", "\\/"), *quoted):
            if len(form) >= _SHORTEST and form.casefold() not in _PLACEHOLDERS:
                _remembered.setdefault(form, where)


def remember_settings(settings: Any, place: Place = (), source: str = "") -> None:
    """Remember every secret in plain settings."""
    for inner_place, value in _leaves(place, settings):
        for secret in secrets_at(inner_place, value):
            remember(secret, ".".join(filter(None, (source, *inner_place))))


def remember_manifest(data: object) -> None:
    """Remember the secrets in a manifest, or a part of one, so that no message about it repeats them."""
    with_masked_settings(data)


def remember_attributes(model: object) -> None:
    """Remember the secrets in an object that a user's code has made. Each vendor's client keeps them elsewhere."""
    seen, level = set[int](), [(("provider",), model), (("provider", "url"), getattr(model, "base_url", None))]
    for _ in range(_DEEPEST_OBJECT):
        deeper: list[Any] = []
        for place, value in level:
            if isinstance(value, str):
                remember_settings(value, place)
            elif id(value) not in seen and not callable(value) and not isinstance(value, ModuleType):
                seen.add(id(value))
                members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
                deeper += [((*place, str(name)), each) for name, each in list(members.items())]
                deeper += [(place, each) for each in value] if isinstance(value, list | tuple) else []
        level = deeper


def remembered() -> dict[str, str]:
    """Give each secret that this process knows of, with where it was found."""
    for name in os.environ:
        value = os.environ.get(name, "")  # another thread may just have removed it, as Ray's start-up does
        if _is_secret_variable(name, value, is_chosen=False):
            remember(value, name)
        for secret in (*_proxy_credentials(name, value), *_tracker_credentials(name, value)):
            remember(secret, name)
    return dict(_remembered)


def hide(text: str) -> str:
    """Remove from a message each secret that is known, and what looks like one. Providers echo them in errors."""
    text = _replaced(text, remembered())
    return _replaced(text, {*secrets_in_text(text), *secrets_in_urls(text), *_BASIC.findall(text)})


def unmistakable_secrets() -> list[str]:
    """List the remembered secrets that no model writes by chance, as it could a stand-in key such as `password`.

    This is quick enough for every reply, since it does not look through the environment again.
    """
    return [*filter(_is_unmistakable, tuple(_remembered))]


def hide_only(text: str, secrets: Collection[str]) -> str:
    """Remove these secrets from a text, and nothing that only looks like one."""
    return _replaced(text, [secret for secret in secrets if secret in text])


def _holds_a_key(line: str) -> bool:
    """Say whether a line of YAML surely has a key written out in it, and not a reference, a path or a stand-in."""
    line = REFERENCE.sub(r"\2", line)  # a reference's default is written out too
    # Other programs' files have such names too, for a cache's key or a Kubernetes secret, so a name is not enough.
    drawn = (each for each in _SETTING.findall(line) if _RANDOM.search(each[2]) or _UUID.fullmatch(each[2]))
    named = (value for flag, name, value in drawn if is_key_by_name(flag or name, value))
    found = (*named, *_SHAPE.findall(line), *secrets_in_urls(line, only_named=True))
    return any(_is_unmistakable(each) and not each.startswith(tuple("/~.${<")) for each in found)


@cache
def _is_unmistakable(secret: str) -> bool:
    is_mixed = re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)
    return len(secret) >= (_SHORTEST_VAGUELY_NAMED if is_mixed else _LONGER_THAN_A_WORD) and not is_prose(secret)


def _long_secret_values() -> set[str]:
    """Find the secrets that Python code may have copied into a setting. A short one could be there by chance."""
    return {value.strip() for _, value in secret_variables() if len(value) >= _SHORTEST_UNNAMED}


def _replaced(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # A short one is also part of other words.
        pattern = re.escape(secret) if len(secret) >= _SHORTEST else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, HIDDEN, text) if secret in text else text
    return text


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_secret_word(words: list[str], index: int) -> bool:
    word, before = words[index], words[index - 1] if index else None
    if word in ("keys", "tokens", "secrets"):  # and not `max_tokens`
        return before in ("api", "access", "auth")
    if word in ("pw", "pwd"):  # and not the shell's PWD
        return before is not None
    return bool(_SECRET_WORD.fullmatch(word)) and before not in _NOT_SECRET_AFTER


def _is_public_name(name: str) -> bool:
    return not _PUBLIC_ENDINGS.isdisjoint(_words(name)[-1:])


def _is_vague_name(name: str) -> bool:
    """Say whether a name ends as a key's does after an unknown word, like `lab_key`, `eot_token` and `two_pass`."""
    *before, last = _words(name) or [""]
    return last in ("pass", "pat", "sig") or (
        last in ("key", "token") and bool(before) and before[-1] not in _QUALIFIERS
    )


def _is_long_word(text: str) -> bool:
    """Say whether text could be a key: it is long, has no spaces, and is no path, URL or model's name."""
    is_model_name = re.search("[/:]", text) and not re.search(r"[^\W_]{13}", text)  # such as org/model-7b-instruct
    return len(text) >= _SHORTEST_UNNAMED and not (is_model_name or re.search(r"\s|^[/~.]|://", text))


@cache
def _is_secret_variable(name: str, value: str, is_chosen: bool) -> bool:
    """Say whether a variable holds a secret. It `is_chosen` if it is in `.env`, or a config refers to it."""
    if len(value.strip()) < _SHORTEST or value.casefold() in _PLACEHOLDERS or name in _TRACKING_LABELS:
        return False
    return _is_whole_secret((name,), value.strip()) or (
        is_chosen and not _is_public_name(name) and _is_long_word(value.strip())
    )


def _is_whole_secret(place: Place, text: str) -> bool:
    name = place[-1] if place else ""
    if any(_SECRET_SECTION.search(step) for step in place[:-1]):
        return name.casefold() not in _PUBLIC_HEADERS and not is_feature_header(name)
    if text.startswith("<"):  # a tokenizer's token
        return False
    if is_secret_name(name) and _is_vague_name(name):
        return len(text) >= _SHORTEST_VAGUELY_NAMED and not text.startswith("[")
    words = _words(name)
    has_secret_word = any(_is_secret_word(words, index) for index in range(len(words)))
    return is_secret_name(name) or (has_secret_word and not _is_public_name(name) and _is_long_word(text))


def _secrets_inside(place: Place, text: str) -> Iterator[str]:
    yield from secrets_in_urls(text, with_path="provider" in place)
    yield from _proxy_credentials(place[-1] if place else "", text)
    yield from _SHAPE.findall(text)
    for flag, variable, quoted, word in _ARGUMENT.findall(text):
        if is_secret_name(flag or variable):
            yield quoted or word
    yield from (value for name, value in _JSON_PAIR.findall(text) if _is_whole_secret((name,), value))


def _proxy_credentials(name: str, value: str) -> list[str]:
    """Find the credentials in a variable such as `https_proxy`, where an address needs no scheme."""
    return re.findall(r"^(?:\w+://)?+(.+)@", value.strip()) if name.lower().endswith("_proxy") else []


def _tracker_credentials(name: str, value: str) -> list[str]:
    """Find the secrets in a tracker's address or headers. Those are written as `name=value,name=value`, or as JSON."""
    if not name.startswith(("OTEL_", "WANDB_")):
        return []
    if not name.endswith("_HEADERS"):
        return list(secrets_in_urls(value))
    headers = _JSON_PAIR.findall(value) or [pair.partition("=")[::2] for pair in value.split(",")]
    return [unquote(text) for header, text in headers if is_secret_name(header) or _is_long_word(text.strip())]


def _items(place: Place, values: list[Any]) -> Iterator[tuple[Place, Any]]:
    """Give each item of a list its place. In a command line, the words after a flag are named by it."""
    flag: Place = ()
    for value in values:
        is_flag = isinstance(value, str) and value.startswith("--")
        yield (place if is_flag else (*place, *flag)), value
        if is_flag:
            flag = () if "=" in value else (value.lstrip("-"),)


def _leaves(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves((*place, str(key)), inner)
    elif isinstance(value, list):
        for inner_place, inner in _items(place, value):
            yield from _leaves(inner_place, inner)
    else:
        yield place, value
