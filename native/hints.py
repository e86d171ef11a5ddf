"""Things that a hot loop must tell the compiler, and Numba has no word for."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic


@intrinsic
def _pick(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = typing.unify_types(types.unliteral(chosen), types.unliteral(otherwise))
    return kind(types.boolean, kind, kind), generate


def _marking(*attributes: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for attribute in attributes:
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return intrinsic(lambda _: (types.none(), generate))


@intrinsic
def _rarely(_: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1")
        return builder.call(expect, [arguments[0], bit(0)])

    return types.boolean(types.boolean), generate


@intrinsic
def _folded_product(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(value, wide) for value in arguments))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return types.uint64(types.uint64, types.uint64), generate


pick: Any = _pick  # pick(condition, a, b): `a if condition else b`, with no branch to mispredict
rarely: Any = _rarely  # `if rarely(condition)` keeps that branch out of the way
keep_apart: Any = _marking("noinline")  # keep_apart(): do not copy this kernel into its callers
short_loops: Any = _marking("optsize")  # short_loops(): this kernel's loops are too short to be worth vectorising
folded_product: Any = _folded_product  # the two halves of a 128-bit product, xored
trailing_zeros: Any = numbers.trailing_zeros  # the place of the lowest set bit
