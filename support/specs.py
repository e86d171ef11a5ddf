"""Specs: `name` or `name:key=value,key=value`, the same in Python, on the command line and in a sweep file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .errors import InputError
from .limits import whole


@dataclass(frozen=True)
class Option:
    """One key of a spec. Its type is its default's: a bool, an int, a float, or a word from `choices`."""

    default: Any
    low: float = -1e6
    high: float = 1e6
    choices: tuple[str, ...] = ()

    def parse(self, name: str, value: object) -> Any:
        if self.choices:
            return known(name, str(value).lower(), self.choices)
        if isinstance(self.default, bool):
            return known(name, str(value).lower(), ("true", "false", "1", "0")) in ("true", "1")
        try:
            number = float(value)  # pyright: ignore[reportArgumentType]
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number, not {value!r}") from None
        if isinstance(self.default, int):
            return whole(name, number, int(self.low), int(self.high))
        if not self.low <= number <= self.high:
            raise InputError(f"{name} must be a number from {self.low:,g} to {self.high:,g}, not {value!r}")
        return number


def known(kind: str, name: str, names: Collection[str]) -> str:
    if not isinstance(name, str) or name not in names:
        raise InputError(f"unknown {kind} {name!r}; known: {', '.join(names) or 'none'}")
    return name


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    if not isinstance(spec, str):
        raise InputError(f"expected a spec such as 'name' or 'name:key=value', not {spec!r}")
    name, colon, rest = spec.rpartition(":")
    if not colon or (rest.strip() and "=" not in rest and "." in name + rest):  # no settings, or a colon in a path
        return spec.strip(), {}
    values: dict[str, str] = {}
    for item in filter(str.strip, rest.split(",")):
        key, equals, value = map(str.strip, item.partition("="))
        if not equals or key in values:
            raise InputError(f"bad spec {spec!r}: write name:key=value,key=value with each key once")
        values[key] = value
    return name.strip(), values


def join_spec(name: str, values: Mapping[str, object]) -> str:
    return f"{name}:{','.join(f'{key}={value}' for key, value in values.items())}" if values else name


def with_options(spec: str, **values: object) -> str:
    """The spec with some keys set or replaced."""
    name, given = split_spec(spec)
    return join_spec(name, given | values)


def parse_options(owner: str, given: Mapping[str, object], declared: Mapping[str, Option]) -> dict[str, Any]:
    """Every declared option, checked: the given value, or else its default."""
    values = {key: option.default for key, option in declared.items()}
    for key, value in given.items():
        values[key] = declared[known(f"setting of {owner}", key, declared)].parse(f"{owner}'s {key}", value)
    return values
