"""Finding `file.py:name` in a user's own Python file."""

import functools
import re
import sys
import types
from pathlib import Path
from typing import Any

from .errors import DuelrankError, InputError
from .specs import split_spec

REFERENCE = re.compile(r"(.+\.py)(?::(\w+))?(?=:|$)")


def is_reference(name: str) -> bool:
    return REFERENCE.fullmatch(name) is not None


def names_plugin(value: Any) -> bool:
    """Whether it is a spec of a user's own, or a function that `duelrank.plugins` has marked."""
    return is_reference(split_spec(value)[0]) if isinstance(value, str) else hasattr(type(value), "is_plugin")


def load_reference(reference: str) -> Any:
    file, name = re.findall(REFERENCE, reference)[0]
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    names = _run(path, path.read_bytes())
    if name not in names:
        own = [key for key, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise InputError(f"write {file}:NAME with a name that it defines: {', '.join(own) or 'there is none'}")
    return names[name]


@functools.cache
def _run(path: Path, source: bytes) -> dict[str, Any]:
    """Once for each content. The module is not left importable, so that Dask sends its functions by value."""
    module = types.ModuleType(f"user_file_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.append(str(path.parent))  # as for a script, so that it can import its neighbours
    try:
        exec(compile(source, path, "exec"), vars(module))
    except DuelrankError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} could not be loaded: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]
        sys.path.remove(str(path.parent))
    return vars(module)
