"""Named state that Python fills in and kernels take by pointer.

Numba copies a tuple of arrays word by word at each call, and counts references to each. A question costs about
ten nanoseconds, so that would be most of a trial. A struct is one pointer.
"""

import ctypes
import functools
import inspect
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_type_hints

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, overload_method, register_model
from numba.np.numpy_support import from_dtype

from .buffers import BufferType, access, pack
from .inlining import INLINED

T = TypeVar("T")
Key: TypeAlias = np.uint64
Part: TypeAlias = Annotated[T, "part"]  # a struct that lies within its owner; a bare struct is a pointer to one

_SCALARS = {
    int: (ctypes.c_int64, types.int64),
    float: (ctypes.c_double, types.float64),
    bool: (ctypes.c_bool, types.boolean),
    Key: (ctypes.c_uint64, types.uint64),
}


class StructType(types.Type):
    def __init__(self, name: str, fields: tuple[tuple[str, tuple[int, Any, bool]], ...]) -> None:
        self.fields = dict(fields)  # by name: the offset, the type, and whether it is a part
        self._key = name, fields
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self._key


class Struct(ctypes.Structure):
    """Subclass with annotated fields, and decorate with `struct`. Fields start at zero, and arrays empty."""

    numba_type: Any
    parts: tuple[tuple[str, Any, int], ...] = ()

    def __init__(self, **values: Any) -> None:
        self.held: dict[str, Any] = {}
        for name, kind, offset in self.parts:
            # By address: a part that held its owner would make a cycle, and keep large arrays until a collection.
            vars(self)[name] = part = kind.from_address(ctypes.addressof(self) + offset)
            part.__init__()
        self.set(**values)

    def set(self, **values: Any) -> None:
        """Assign fields. Arrays and structs go in by address, and stay alive and readable in `held`."""
        for name, value in values.items():
            kind = self.numba_type.fields[name][1]
            if isinstance(kind, BufferType):
                self.held[name] = value = np.ascontiguousarray(value, dtype=kind.dtype.name)
                setattr(self, f"{name}_size", value.size)
                value = ctypes.cast(value.ctypes.data, type(getattr(self, name)))
            elif isinstance(value, Struct):
                self.held[name] = value
                value = ctypes.addressof(value)
            setattr(self, name, value)

    def read(self, name: str, count: int) -> np.ndarray:
        """A copy of the start of an array field, wherever a kernel has pointed it."""
        dtype = np.dtype(self.numba_type.fields[name][1].dtype.name)
        return np.frombuffer(ctypes.string_at(getattr(self, name), count * dtype.itemsize), dtype).copy()


S = TypeVar("S", bound=type[Struct])


def struct(cls: S) -> S:
    """Lay a class's annotated fields out in memory, once for ctypes and Numba alike. Its methods are for kernels."""
    memory, kinds, parts = [], {}, {}
    hints = get_type_hints(cls, include_extras=True)
    for name in inspect.get_annotations(cls):
        hint, *marks = get_args(hints[name]) or [hints[name]]
        if marks == ["part"]:
            parts[name], kinds[name] = hint, hint.numba_type
            memory.append((f"{name}_part", hint))
        elif marks:
            kinds[name] = BufferType(from_dtype(np.dtype(marks[0])))
            memory += [(name, ctypes.POINTER(np.ctypeslib.as_ctypes_type(marks[0]))), (f"{name}_size", ctypes.c_int64)]
        else:
            c_type, kinds[name] = _SCALARS.get(hint) or (ctypes.c_void_p, hint.numba_type)
            memory.append((name, c_type))
    cls._fields_ = memory
    offsets = {name: getattr(cls, f"{name}_part" if name in parts else name).offset for name in kinds}
    cls.parts = tuple((name, kind, offsets[name]) for name, kind in parts.items())
    layout = tuple((name, (offsets[name], kind, name in parts)) for name, kind in kinds.items())
    cls.numba_type = StructType(cls.__name__, layout)
    for name, function in inspect.getmembers(cls, inspect.isfunction):
        if not hasattr(Struct, name):
            _add_method(cls.numba_type, function)
    return cls


_methods: dict[str, dict[StructType, Any]] = {}


def _add_method(owner: StructType, function: Any) -> None:
    """Numba takes one overload for each name, so methods that share a name must share their parameters."""
    owners = _methods.setdefault(function.__name__, {})
    if not owners:
        choose = functools.wraps(function)(lambda receiver, *_, **__: owners.get(receiver))
        overload_method(StructType, function.__name__, **INLINED)(choose)
    owners[owner] = function


register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return owner.fields[name][1] if name in owner.fields else None


def _field(context: Any, builder: Any, owner: Any, address: Any, name: str, value: Any = None) -> Any:
    offset, kind, is_part = owner.fields[name]

    def touch(at: int, kind: Any, value: Any) -> Any:
        pointer = builder.gep(address, [cgutils.intp_t(at)], inbounds=True)
        return pointer if is_part else access(context, builder, pointer, kind, f"{owner.name}.{at}", value)

    if not isinstance(kind, BufferType):
        return touch(offset, kind, value)
    data, size = (None, None) if value is None else cgutils.unpack_tuple(builder, value, 2)
    data, size = touch(offset, types.voidptr, data), touch(offset + 8, types.intp, size)
    return pack(builder, data, size) if value is None else None


lower_getattr_generic(StructType)(_field)


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    owner, given = signature.args
    value = context.cast(builder, arguments[1], given, owner.fields[name][1])
    _field(context, builder, owner, arguments[0], name, value)


def viewer(cls: type[T]) -> Any:
    """A function for kernels that takes an address, or a struct, as this struct: a struct's first part as the whole."""

    def view(_: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return arguments[0] if isinstance(source, StructType) else builder.inttoptr(arguments[0], cgutils.voidptr_t)

        return cls.numba_type(source), generate  # pyright: ignore[reportAttributeAccessIssue]

    return intrinsic(view)
