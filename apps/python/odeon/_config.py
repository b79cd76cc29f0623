"""Turns Python's values into the text of a configuration. JSON is also YAML."""

import datetime
import json
import os
from collections.abc import Mapping

from ._native import InputError


def _plain(value: object, key: str) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        prefix = f"{key}." if key else ""
        return {str(name): _plain(item, f"{prefix}{name}") for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, f"{key}.{i}") for i, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if type(value).__name__ == "datetime64":
        return str(value)
    if hasattr(value, "tolist"):
        listed = value.tolist()
        # A long double's list is itself.
        return _plain(float(str(listed)) if type(listed) is type(value) else listed, key)
    advice = "; give code with physics= or networks=" if callable(value) else ""
    raise InputError(f"'{key}' cannot be a {type(value).__name__}{advice}")


def text_of(value: object, key: str = "") -> str:
    """`key` is where the value stands in the configuration."""
    return json.dumps(_plain(value, key), ensure_ascii=False)


def assignments_of(settings: Mapping[str, object] | None) -> list[str]:
    return [f"{key}={text_of(value, key)}" for key, value in (settings or {}).items()]
