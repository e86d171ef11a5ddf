"""Compiling kernels, caching them safely, and calling them by address.

Algorithms, judges and worlds meet through addresses held in structs. So each compiles alone and only when used, the
engine stays cacheable, and a Python function can stand wherever a kernel does. The calling convention is Numba's own
(`numba.core.callconv.CPUCallConv`): two result slots, then the arguments, and a status that is 0 unless it raised.
"""

import ctypes
import functools
import hashlib
import re
import sys
import threading
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from llvmlite import ir
from numba import njit
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from .buffers import CHECKED
from .cache import cache_for
from .inlining import INLINE
from .structs import Struct

F = TypeVar("F", bound=Callable[..., Any])
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]+) import", re.MULTILINE)


class Stop(Exception):
    """Unwinds the kernels to whoever called them by address. The reason is left in their state."""


@functools.cache
def _fingerprint(path: Path) -> str:
    """Of a file and all that it imports. Numba's own cache misses a change in a callee from another file."""
    source = path.read_text(encoding="utf-8")
    imported = [
        path.parents[len(dots) - 1].joinpath(*name.split(".")).with_suffix(".py")
        for dots, name in _RELATIVE_IMPORT.findall(source)
    ]
    parts = [source, *(_fingerprint(other) for other in imported if other.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


def _jit(function: Any, **options: Any) -> Any:
    # With no runtime a kernel cannot allocate, so unwinding leaks nothing.
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return njit(boundscheck=CHECKED, **bare | options)(function)


def kernel(function: F) -> F:
    """Compile on first use, and cache. Other kernels call it by name; Python calls it through `run`."""
    # The cache's file names come from the qualified name.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename)) + "_checked" * CHECKED
    dispatcher = _jit(function, forceinline=False)  # unsaid, it is inherited from the caller
    dispatcher._cache = cache_for(function)
    return dispatcher


def inline(function: F) -> F:
    """A helper that is copied into the kernels that call it. Python cannot run it."""
    return _jit(function, **INLINE)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not _CompileNotice.said:
            _CompileNotice.said = True
            cached = cache_for(_fingerprint.__wrapped__).cache_path
            note = "they are cached for later runs" if cached else "set NUMBA_CACHE_DIR to a folder to keep them"
            print(f"Compiling kernels; {note}.", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


_compiling = threading.Lock()


@functools.cache
def address_of(function: Any) -> int:
    """The machine code of a kernel whose arguments are all structs."""
    hints = get_type_hints(function.py_func)
    arguments = tuple(hint.numba_type for name, hint in hints.items() if name != "return")
    with _compiling, event.install_listener("numba:compile", _CompileNotice()):
        function.compile(arguments)
    compiled = function.overloads[arguments]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _prototype(arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * (2 + arguments))


@functools.cache
def _callable(function: Any, arguments: int) -> Any:
    return _prototype(arguments)(address_of(function))


def run(function: Any, *arguments: Struct) -> bool:
    """Call a kernel from Python, without the GIL. True if it returned, False if it raised."""
    slot = ctypes.byref(ctypes.c_void_p())
    return _callable(function, len(arguments))(slot, slot, *map(ctypes.addressof, arguments)) == 0


class Callback:
    """A Python function that kernels can call by address. What it raises unwinds them, and joins `errors`."""

    def __init__(self, function: Callable[[], object], errors: list[BaseException]) -> None:
        # Ctrl-C can strike on a function's first line, where ctypes would swallow it. A generator wakes in its `try`.
        def guarded() -> Generator[int, object, None]:
            status = 0
            while True:
                try:
                    yield status
                    function()
                    status = 0
                except GeneratorExit:
                    return
                except BaseException as error:
                    errors.append(error)
                    status = 1

        next(generator := guarded())
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(generator.send)
        self.address: int = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0


@intrinsic
def _attempt(_: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = [
            builder.inttoptr(value, cgutils.voidptr_t) if isinstance(value.type, ir.IntType) else value
            for value in cgutils.unpack_tuple(builder, values[1])
        ]
        slot = builder.bitcast(cgutils.alloca_once(builder, cgutils.voidptr_t), cgutils.voidptr_t)
        prototype = ir.FunctionType(cgutils.int32_t, [cgutils.voidptr_t] * (2 + len(pointers)))
        status = builder.call(builder.inttoptr(values[0], prototype.as_pointer()), [slot, slot, *pointers])
        return builder.icmp_signed("==", status, cgutils.int32_t(0))

    return types.boolean(types.int64, arguments), generate


attempt: Any = _attempt  # attempt(address, (struct, ...)): `run`, from inside a kernel


@inline
def invoke(address: int, arguments: tuple[Any, ...]) -> None:
    """Call by address, and go on unwinding if that raised."""
    if not attempt(address, arguments):
        raise Stop
