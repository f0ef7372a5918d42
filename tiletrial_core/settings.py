"""Validated settings files: recipes, protocols and the like."""

import difflib
import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, PathLike, read_bytes, read_text, write_bytes

MAX_TOML_BYTES = 5 * MEGABYTE
_UNION_MEMBER = re.compile(r"(constrained-)?(int|float|str|bool)|.+\[.*\]")

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Unchangeable settings in which a misspelt key is an error, not a silent default."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def read_toml(path: PathLike) -> dict[str, Any]:
    """Parse a TOML file."""
    try:
        values = tomllib.loads(read_text(path, MAX_TOML_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, "
            "and write paths with forward slashes."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a settings file.") from error
    if not values:
        raise InputError(f"{path} holds no settings. Check that it was saved.")
    return values


def read_settings(model: type[Model], path: PathLike, limit: int, fix: str) -> Model:
    """What `write_settings` wrote. `fix` says what to do if the file is damaged."""
    content = read_bytes(path, limit)
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged. {fix}") from error
    return validated(model, values, path)


def write_settings(settings: Settings, path: PathLike) -> None:
    write_bytes(path, settings.model_dump_json(indent=2).encode() + b"\n")


def validated(model: type[Model], values: Mapping[str, Any], source: PathLike) -> Model:
    """Build `model` from `values`, or raise one message that names each wrong key in `source`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A value that fits no member of a union is wrong once, not once for each.
        by_key = {_key(problem): problem for problem in reversed(error.errors())}
        problems = "; ".join(_describe(each, model) for each in [*by_key.values()][::-1][:5])
        raise InputError(f"{source}: {problems.rstrip('.')}.") from error


def _key(problem: ErrorDetails) -> str:
    """`readers.3.years`, counting from 1, without pydantic's names for the members of a union."""
    parts = (str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    return ".".join(part for part in parts if not _UNION_MEMBER.fullmatch(part))


def _describe(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = _key(problem)
    if problem["type"] == "missing":
        return f"'{key}' is missing; add it"
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key.lower(), model.model_fields, n=1)
        fix = f"rename it to '{close[0]}'" if close else "check its spelling or remove it"
        return f"'{key}' is not a setting; {fix}"
    message = problem["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return f"'{key}': {message}" if key else message
