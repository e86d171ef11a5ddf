"""From the keywords that `rank`, `rerank` and `simulate` share to one plan."""

from dataclasses import replace
from typing import Any

from ..algorithms.plan import Plan, make_plan
from ..algorithms.registry import ALGORITHMS, Configured, built_in
from ..support.specs import split_spec
from ..support.user_files import is_reference

_passed: dict[str, Any] = {}  # users' algorithms that were given as objects, so that their specs resolve too


def resolve_plan(
    algorithm: Any,
    oracle: str,
    k: int,
    budgets: Any,
    unit: str,
    seed: int,
    as_published: bool,
    max_rounds: int | None = None,
) -> Plan:
    return make_plan(resolve_algorithm(algorithm, as_published), oracle, k, budgets, unit, seed, max_rounds)


def resolve_algorithm(spec: Any, as_published: bool = False) -> Configured:
    """From a spec, `file.py:name`, or a function marked with `plugins.algorithm`."""
    if isinstance(spec, Configured):
        return spec
    name, given = split_spec(spec) if isinstance(spec, str) else ("", {})
    if isinstance(spec, str) and name not in _passed and not is_reference(name):
        return built_in(spec, bool(as_published))
    from ..plugins.algorithms import own_algorithm  # slow to import, and seldom needed
    from ..plugins.declaring import find

    if not isinstance(spec, str):
        plugin = find("algorithm", spec)
        name, given = f"{plugin.name}*" if plugin.name in (*ALGORITHMS, "auto") else plugin.name, dict(plugin.given)
        _passed[name] = plugin
    return own_algorithm(replace(find("algorithm", _passed.get(name, name)), given={}), name, given)
