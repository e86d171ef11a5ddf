"""Sixteen single-precision numbers as one value, for short matrix rows.

LLVM's own vectoriser spends a row of 60 on its loop's set-up and remainder. Lanes take +, -, * and /, also with a
number on either side. Every lane rounds as IEEE 754 says, so results are the same on every processor.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from .buffers import access, locate
from .inlining import INLINED

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    one = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _lanewise(operation: Any) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return operation(builder, _spread(context, builder, a, values[0]), _spread(context, builder, b, values[1]))

        return _LANES(a, b), generate

    return apply


def _define(symbols: tuple[Any, ...], operation: Any) -> None:
    apply = _lanewise(operation)

    def implement(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None

    for symbol in symbols:
        overload(symbol, **INLINED)(implement)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul)
_define((operator.truediv,), ir.IRBuilder.fdiv)


@intrinsic
def _load(_: Any, buffer: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = locate(context, builder, buffer, values[0], values[1], cgutils.intp_t(WIDTH))
        return access(context, builder, pointer, _LANES, buffer.name)

    return _LANES(buffer, types.intp), generate


@intrinsic
def _store(_: Any, buffer: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = locate(context, builder, buffer, values[0], values[1], cgutils.intp_t(WIDTH))
        return access(context, builder, pointer, _LANES, buffer.name, _spread(context, builder, lanes, values[2]))

    return types.none(buffer, types.intp, lanes), generate


@intrinsic
def _roots(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        prototype = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, "llvm.sqrt.v16f32"), values)

    return _LANES(_LANES), generate


@intrinsic
def _exceeds(_: Any, lanes: Any, bar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _spread(context, builder, bar, values[1]))
        return builder.zext(builder.bitcast(above, ir.IntType(WIDTH)), cgutils.intp_t)

    return types.intp(_LANES, bar), generate


load: Any = _load  # load(singles, start), where the row and start lie on a cache line
store: Any = _store  # store(singles, start, lanes or a number)
roots: Any = _roots
exceeds: Any = _exceeds  # exceeds(lanes, number): one bit for each lane that does
larger: Any = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
filled: Any = _lanewise(lambda builder, a, _: a)  # filled(number, 0)
