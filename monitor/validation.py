"""Validates settings, and explains each mistake in the terms of a config file."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    ValidationError,
)
from pydantic_core import ErrorDetails

from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.monitor.settings import StreamSettings

Model = TypeVar("Model", bound=BaseModel)
SECRET = re.compile(r"dsn|password|secret|token|url|config|://", re.IGNORECASE)


def parse(model: type[Model], mapping: Mapping[str, Any], base: Path | None = None) -> Model:
    """Validate `mapping`, whose paths are relative to `base`.

    Each mistake is reported with its name, the value given and what is allowed.
    """
    try:
        return model.model_validate(mapping, context={"base": base or ""})
    except ValidationError as error:
        mistakes = (_explain(model, mapping, details) for details in error.errors())
        raise InputError("\n".join(dict.fromkeys(mistakes))) from None


def _explain(model: type[BaseModel], mapping: Mapping[str, Any], error: ErrorDetails) -> str:
    keys = _keys(mapping, error["loc"])
    name, value = ".".join(keys), error["input"]
    rule = _rule(error)
    if error["type"] == "missing":
        return f"{'.'.join([*keys, str(error['loc'][-1])])}: this setting is required"
    if error["type"] == "extra_forbidden":
        if not error["loc"][:-1] and "streams" in model.model_fields and name in StreamSettings.model_fields:
            return f"{name}: this is a stream's setting. Put it under [streams.NAME]"
        try:
            meant = require(keys[-1], _settings_at(model, error["loc"][:-1]), name, "setting")
        except InputError as unknown:
            return str(unknown)
        return f"{name}: this setting is spelt {meant!r}"
    if isinstance(value, Mapping | list) or any(SECRET.search(key) for key in [*keys[-2:], str(value)]):
        return f"{name}: {rule}" if name else rule
    return f"{name} = {value!r}: {rule}"


def _rule(error: ErrorDetails) -> str:
    """Pydantic's message, where it speaks of Python and not of a config file."""
    context = error.get("ctx", {})
    match error["type"]:
        case "union_tag_invalid":
            return f"kind = {context['tag']!r} should be one of {context['expected_tags']}"
        case "union_tag_not_found" | "model_attributes_type":
            return 'it should be a table with a kind, such as { kind = "folder", path = "incoming" }'
        case "model_type" | "dict_type":
            return "it should be a table, such as a [section] with settings under it"
        case "string_type":
            return "it should be text, in quotes"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "it should")


def _keys(given: Any, location: tuple[int | str, ...]) -> list[str]:
    """The parts of `location` that the user wrote. Pydantic adds the names of a union's members."""
    keys = []
    for part in location:
        if (isinstance(given, Mapping) and part in given) or (
            isinstance(given, list | tuple) and isinstance(part, int)
        ):
            keys.append(str(part))
            given = given[part]  # type: ignore[index]
    return keys


def _settings_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for part in location:
        fields = [each.model_fields[str(part)] for each in models if part in each.model_fields]
        nested = [inner for field in fields for inner in _models_in(field.annotation)]
        models = nested or [each for each in models if part in _kinds_of(each)] or models
    return list(dict.fromkeys(name for each in models for name in each.model_fields))


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _kinds_of(model: type[BaseModel]) -> tuple[str, ...]:
    return get_args(model.model_fields["kind"].annotation) if "kind" in model.model_fields else ()
