from typing import Annotated

import typer


def check(
    plugin: Annotated[str, typer.Argument(metavar="FILE.py:NAME", help="Your algorithm, judge or world.")],
    exact: Annotated[bool, typer.Option(help="Whether it promises a perfect judge's exact top k.")] = True,
) -> None:
    """Test your own algorithm, judge or world, as the built-in ones are tested."""
    from ..plugins.contract import check

    for promise in check(plugin, exact):
        print(f"holds: {promise}")
