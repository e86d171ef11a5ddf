"""`for` over our own sequences, and sequences whose items are worked out only when they are read."""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model


class Sequence(types.IterableType):
    """Has an item at each index. Its value has two members, of which the second is its length."""

    def __init__(self, name: str, item: Any) -> None:
        self.item = item
        super().__init__(name)

    @property
    def iterator_type(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _Cursor(self)


@infer_global(len)  # pyright: ignore[reportOptionalCall]
class _Length(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], Sequence):
            return types.intp(*args)


@lower_builtin(len, Sequence)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


class _Cursor(types.SimpleIteratorType):
    def __init__(self, items: Sequence) -> None:
        self.items = items
        super().__init__(f"Cursor_{items}", items.item)


@register_model(_Cursor)
class _CursorModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("items", kind.items), ("index", types.EphemeralPointer(types.intp))])


@lower_builtin("getiter", Sequence)
def _begin(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return cgutils.make_anonymous_struct(builder, [arguments[0], index])


@lower_builtin("iternext", _Cursor)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    kind, (items, slot) = signature.args[0].items, cgutils.unpack_tuple(builder, arguments[0], 2)
    index = builder.load(slot)
    more = builder.icmp_signed("<", index, builder.extract_value(items, 1))
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(context.get_function(operator.getitem, kind.item(kind, types.intp))(builder, [items, index]))
        builder.store(builder.add(index, index.type(1)), slot)


class _Lazy(Sequence):
    def __init__(self, function: Any, call: Any, arguments: Any) -> None:
        self.function, self.call, self.arguments = function, call, arguments
        super().__init__(f"Lazy_{function.__name__}_{arguments}", call.return_type)


@register_model(_Lazy)
class _LazyModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("arguments", kind.arguments), ("count", types.intp)])


@infer_global(operator.getitem)  # pyright: ignore[reportOptionalCall]
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], _Lazy):
            return args[0].item(args[0], types.intp)


@lower_builtin(operator.getitem, _Lazy, types.Integer)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    bound = cgutils.unpack_tuple(builder, builder.extract_value(arguments[0], 0), len(kind.arguments))
    return context.get_function(types.Dispatcher(kind.function), kind.call)(builder, [*bound, arguments[1]])


def lazy(function: Any) -> Callable[[int, tuple[Any, ...]], Any]:
    """In a kernel, `lazy(f)(count, (x, y))` is the sequence of `f(x, y, i)`. It does not keep x and y alive."""

    def sequence(typing: Any, count: Any, arguments: Any) -> Any:
        arguments = types.Tuple([types.unliteral(each) for each in arguments])
        call = typing.resolve_function_type(types.Dispatcher(function), (*arguments, types.intp), {})

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = context.make_helper(builder, signature.return_type)
            value.count, value.arguments = values
            return value._getvalue()

        return _Lazy(function, call, arguments)(types.intp, arguments), generate

    return intrinsic(sequence)  # pyright: ignore[reportReturnType]
