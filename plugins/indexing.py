"""Cheaper bounds checks for users' code.

Numba first adds the length to an index if it is negative, without a branch, and then checks it. That is most of a
tight loop. Here one comparison passes every index from 0 to the length, and only the others take the long way.
"""

from typing import Any

from numba.core import cgutils, ir, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import impl_ret_borrowed
from numba.core.untyped_passes import LiteralUnroll
from numba.extending import intrinsic


def _unchanged(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return impl_ret_borrowed(context, builder, signature.return_type, values[1])


@intrinsic
def _checked(_: Any, items: Any, index: Any) -> Any:
    """The index as an unsigned one, which Numba does not adjust, if it is a whole number and `items` a vector."""
    if not (isinstance(items, types.Array) and items.ndim == 1 and index == types.intp):
        return index(items, index), _unchanged

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        length = builder.extract_value(context.make_array(items)(context, builder, values[0]).shape, 0)
        place = cgutils.alloca_once_value(builder, values[1])
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", values[1], length)):
            builder.store(builder.add(values[1], length), place)
            with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", builder.load(place), length)):
                context.call_conv.return_user_exc(builder, IndexError)
        builder.assume(builder.icmp_signed("<", builder.load(place), length))
        builder.assume(builder.icmp_signed(">=", builder.load(place), length.type(0)))
        return builder.load(place)

    return types.uintp(items, index), generate


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckIndices(FunctionPass):
    _name = "duelrank_check_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:  # pyright: ignore[reportIncompatibleMethodOverride]
        for block in state.func_ir.blocks.values():
            block.body = [each for statement in block.body for each in _with_check(statement, block.scope)]
        return True


def _with_check(statement: Any, scope: Any) -> list[Any]:
    reads = isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "getitem"
    if not (reads or isinstance(statement, ir.SetItem)):
        return [statement]
    access: Any = statement.value if reads else statement
    where = statement.loc
    function, index = scope.redefine("$checked", where), scope.redefine("$index", where)
    call = ir.Expr.call(function, [access.value if reads else access.target, access.index], (), where)
    access.index = index
    return [
        ir.Assign(ir.Global("_checked", _checked, where), function, where),
        ir.Assign(call, index, where),
        statement,
    ]


class CheckingCompiler(CompilerBase):
    def define_pipelines(self) -> Any:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CheckIndices, LiteralUnroll)
        passes.finalize()
        return [passes]
