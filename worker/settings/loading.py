"""Reads settings from a YAML file, overridden by environment variables."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from worker.errors import UsageError
from worker.settings.kafka import KafkaSettings
from worker.settings.schema import Settings
from worker.settings.section import Key

PREFIX = "NGRAM_WORKER_"
_Section = TypeVar("_Section", bound=BaseModel)
_SECRET = re.compile(r"password|secret")
# A secret and its key, where a lost space or line break has joined them to another key or value.
_STRAY_SECRET = re.compile(r"(password|secret)(?:=|:\S).*", re.IGNORECASE | re.DOTALL)
# A variable's name, short of any secret that a mistyped "=" has left in it.
_VARIABLE = re.compile(r"\w*?(?:PASSWORD|SECRET)|\w*", re.IGNORECASE)
# The parser's message from where it first quotes the file, other than a tab or YAML's own punctuation.
_QUOTATION = re.compile(r""" (?!'(?:\\t|[,:?\]}]|<[a-z ]+>)'(?:,| |$))['"].*""")


def load_settings(path: Path | None, environment: Mapping[str, str] = os.environ) -> Settings:
    values = _read(path, environment)
    if not values and not path:
        raise UsageError(f"no settings: pass --config FILE, or set {PREFIX}KAFKA__GROUP_ID and the rest")
    return parse_settings(values)


def load_kafka_settings(path: Path | None, bootstrap_servers: str | None) -> KafkaSettings:
    """Only the `kafka:` section, for commands that join no group."""
    values = _read(path, os.environ)
    if bootstrap_servers:
        _override(values, ["kafka", "bootstrap_servers"], bootstrap_servers)
    section = values.get("kafka")
    if not isinstance(section, dict) or not section.get("bootstrap_servers"):
        raise UsageError("name the cluster: pass --bootstrap-servers HOST:PORT or --config FILE")
    return _validate(KafkaSettings, {"group_id": "ngram-worker"} | section, "kafka")


def parse_settings(values: Mapping[str, Any]) -> Settings:
    return _validate(Settings, values)


def _validate(section: type[_Section], values: Mapping[str, Any], *place: str) -> _Section:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, place) for problem in error.errors())
        raise UsageError("\n  ".join(["the settings are not valid:", *problems])) from None


def _read(path: Path | None, environment: Mapping[str, str]) -> dict[str, Any]:
    values = _read_file(path) if path else {}
    for variable, value in sorted(environment.items()):
        keys = variable[len(PREFIX) :].lower().split("__")
        # Kubernetes injects NGRAM_WORKER_PORT and the like for a Service; none of those has a "__".
        if variable.upper().startswith(PREFIX) and (len(keys) > 1 or keys[0] in Settings.model_fields):
            place = f"in {_VARIABLE.findall(variable)[0]}"
            _override(values, [Key.at(place, key) for key in keys], _parsed(keys, value))
    return values


class _Loader(yaml.SafeLoader):
    """YAML that guesses little: `no` is Norwegian, `0123` a password, and a key is given once."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem="this key is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "!key"
        return super().construct_mapping(node, deep)


_Loader.add_constructor("!key", lambda _, node: Key.at(f"on line {node.start_mark.line + 1}", node.value))

for _tag, _form in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"0|-?[1-9]\d{0,18}",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_form})\Z"), None)


def _read_file(path: Path) -> dict[str, Any]:
    # The parser's own messages quote the line, which may hold a secret.
    try:
        values = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UsageError(f"cannot read the settings file {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        problem = _QUOTATION.sub("", error.problem or "")
        hint = "; put quotes around a value with such a sign" * problem.startswith("expected ','")
        raise UsageError(f"{path}, line {line}: not valid YAML: {problem}{hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):  # As from `!!bool x`.
        raise UsageError(f"{path} is not YAML text in UTF-8") from None
    if values is not None and not isinstance(values, dict):
        raise UsageError(f"{path} must hold sections such as kafka:, input: and output:")
    return values or {}


def _override(values: dict[str, Any], path: list[str], given: object) -> None:
    # A variable's name cannot hold the case, dots or hyphens of a classifier or property in the file.
    key = next((key for key in values if re.sub(r"[.-]", "_", key.lower()) == path[0]), path[0])
    if len(path) > 1:
        # A copy, because a YAML alias may share the section with another.
        values[key] = dict(values[key]) if isinstance(values.get(key), dict) else {}
        _override(values[key], path[1:], given)
    else:
        values[key] = given


def _parsed(keys: list[str], given: str) -> object:
    """A secret may look like JSON. A classifier has none, though a label may be named like one."""
    if given.startswith(("[", "{")) and (keys[0] == "classifiers" or not _SECRET.search(keys[-1])):
        with contextlib.suppress(ValueError):
            return json.loads(given)
    return given


def _describe(error: ErrorDetails, within: tuple[str, ...]) -> str:
    place = ".".join(str(part) for part in (*within, *error["loc"]) if "[" not in str(part))
    problem = {
        "missing": "required",
        "model_type": "must be a section of keys and values",
        "too_short": "must not be empty",
    }.get(error["type"], error["msg"].removeprefix("Value error, "))
    problem = f"{place}: {problem}" if place else problem
    return _STRAY_SECRET.sub(r"\1... (a secret has run into this setting; check the punctuation)", problem)
