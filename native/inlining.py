"""Compiling a function only as far as its callers need: to LLVM's own form, which they optimise and emit as theirs.

Numba would optimise and emit every helper alone as well, and so all of a deep one's callees once for each level.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    codegen: Any = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell of its Python globals

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InliningCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


INLINE: Any = {"forceinline": True, "error_model": "numpy", "pipeline_class": _InliningCompiler}
INLINED: Any = {"strict": False, "jit_options": INLINE}  # the same, for an overload
