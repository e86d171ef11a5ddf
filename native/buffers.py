"""Arrays inside kernels: a pointer and a length, with no reference count.

They take an index, a slice with no step, `len` and `for`. Nothing counts from the end. Bounds are checked only when
the environment sets DUELRANK_CHECKED=1.
"""

import operator
import os
from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, overload, overload_attribute, register_model

from .hints import short_loops
from .inlining import INLINED
from .sequences import Sequence

CHECKED = os.environ.get("DUELRANK_CHECKED") == "1"

# No type checker knows these.
Bytes: TypeAlias = Annotated[Any, np.uint8]
Ints: TypeAlias = Annotated[Any, np.int32]
Longs: TypeAlias = Annotated[Any, np.int64]
Keys: TypeAlias = Annotated[Any, np.uint64]
Singles: TypeAlias = Annotated[Any, np.float32]
Floats: TypeAlias = Annotated[Any, np.float64]


class BufferType(Sequence):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        # With one integer type, each kernel compiles once.
        super().__init__(f"Buffer_{dtype}", types.int64 if dtype == types.int32 else dtype)


@register_model(BufferType)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("data", types.voidptr), ("size", types.intp)])


def pack(builder: Any, data: Any, size: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [builder.bitcast(data, cgutils.voidptr_t), size])


def access(context: Any, builder: Any, pointer: Any, kind: Any, alias_class: str, value: Any = None) -> Any:
    """Load or store, telling LLVM that other fields and other element types are other memory."""
    model, module = context.data_model_manager[kind], builder.module
    pointer = builder.bitcast(pointer, model.get_data_type().as_pointer())
    touch = builder.load(pointer) if value is None else builder.store(model.as_data(builder, value), pointer)
    zero = ir.IntType(64)(0)
    node = module.add_metadata([alias_class, module.add_metadata(["duelrank"]), zero])
    touch.set_metadata("tbaa", module.add_metadata([node, node, zero]))
    return model.from_data(builder, touch) if value is None else context.get_dummy_value()


def locate(context: Any, builder: Any, kind: BufferType, buffer: Any, start: Any, count: Any) -> Any:
    """The address of `count` elements from `start`. Every access goes through here."""
    data, size = cgutils.unpack_tuple(builder, buffer, 2)
    if CHECKED:
        outside = builder.or_(
            builder.icmp_unsigned(">", start, size), builder.icmp_unsigned(">", count, builder.sub(size, start))
        )
        with cgutils.if_unlikely(builder, outside):
            where = context.fndesc.qualname.replace("%", "")
            cgutils.printf(builder, f"Out of bounds in {where}: %lld from %lld of %lld\n", count, start, size)
            context.call_conv.return_user_exc(builder, IndexError)
    return builder.gep(builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer()), [start], inbounds=True)


@infer_global(operator.getitem)  # pyright: ignore[reportOptionalCall]
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        buffer, index = args
        if isinstance(buffer, BufferType):
            return buffer(*args) if index == types.slice2_type else buffer.item(buffer, types.intp)


@infer_global(operator.setitem)  # pyright: ignore[reportOptionalCall]
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], BufferType) and not isinstance(args[1], types.SliceType):
            return types.none(args[0], types.intp, args[0].dtype)


@lower_builtin(operator.getitem, BufferType, types.Integer)
@lower_builtin(operator.setitem, BufferType, types.Integer, types.Any)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    pointer = locate(context, builder, kind, *arguments[:2], cgutils.intp_t(1))  # pyright: ignore[reportCallIssue]
    value = access(context, builder, pointer, kind.dtype, kind.name, *arguments[2:])
    return value if arguments[2:] else context.cast(builder, value, kind.dtype, signature.return_type)


@lower_builtin(operator.getitem, BufferType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, size = context.make_helper(builder, signature.args[1], arguments[1]), builder.extract_value(arguments[0], 1)
    count = builder.sub(builder.select(builder.icmp_signed("<", span.stop, size), span.stop, size), span.start)
    return pack(builder, locate(context, builder, signature.args[0], arguments[0], span.start, count), count)


@overload(operator.setitem, **INLINED)
def _set_slice(buffer: Any, span: Any, values: Any) -> Any:
    def fill(buffer: Any, span: Any, values: Any) -> None:
        part = buffer[span]
        for i in range(len(part)):
            part[i] = values

    def copy(buffer: Any, span: Any, values: Any) -> None:
        short_loops()
        part = buffer[span]
        for i in range(len(part)):
            part[i] = values[i]

    if isinstance(buffer, BufferType) and span == types.slice2_type:
        return fill if isinstance(values, types.Number | types.Boolean) else copy


@intrinsic
def _reinterpret(_: Any, buffer: Any, like: Any) -> Any:
    target = like if isinstance(like, BufferType) else BufferType(like.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, size = cgutils.unpack_tuple(builder, arguments[0], 2)
        bits = builder.mul(size, size.type(buffer.dtype.bitwidth))
        return pack(builder, data, builder.udiv(bits, size.type(target.dtype.bitwidth)))

    return target(buffer, like), generate


@intrinsic
def _as_array(_: Any, buffer: Any) -> Any:
    kind = types.Array(buffer.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        size, itemsize = builder.extract_value(arguments[0], 1), cgutils.intp_t(buffer.dtype.bitwidth // 8)
        data = locate(context, builder, buffer, arguments[0], cgutils.intp_t(0), size)
        array = context.make_array(kind)(context, builder)
        context.populate_array(array, data=data, shape=[size], strides=[itemsize], itemsize=itemsize, meminfo=None)
        return array._getvalue()

    return kind(buffer), generate


@intrinsic
def _as_buffer(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = context.make_array(array)(context, builder, arguments[0])
        return pack(builder, parts.data, parts.nitems)

    return (BufferType(array.dtype)(array), generate) if array.layout == "C" else None


@overload_attribute(BufferType, "itemsize", **INLINED)
def _itemsize(buffer: Any) -> Any:
    size = buffer.dtype.bitwidth // 8
    return lambda buffer: size


reinterpret: Any = _reinterpret  # reinterpret(buffer, np.int32 or another buffer): the same memory as another type
as_array: Any = _as_array  # the same memory as an array of Numba's own, for users' code
as_buffer: Any = _as_buffer  # of a contiguous array, which the caller keeps alive
