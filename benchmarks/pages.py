"""Writing measured results into the manual."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duelrank.outputs.markdown import escaped

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rewrite(page: Path, blocks: Mapping[str, str]) -> None:
    """Put each text between the page's `<!-- name -->` and the `<!-- end -->` that follows."""
    content = page.read_text(encoding="utf-8")
    for name, text in blocks.items():
        if not (block := re.search(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", content, flags=re.DOTALL)):
            raise ValueError(f"{page} has no block named {name}")
        content = f"{content[: block.start()]}{text}\n{content[block.end() :]}"
    page.write_text(content, encoding="utf-8")


def illustrate(page: Path, name: str, figure: Any) -> None:
    """Save the picture that the page shows as figures/NAME.png, and put its caption below it there."""
    content = page.read_text(encoding="utf-8")
    if not (shown := re.search(rf"\(figures/{name}\.png\)\n((?:\n\*Figure\. .*?\*\n)?)", content, flags=re.DOTALL)):
        raise ValueError(f"{page} does not show figures/{name}.png")
    figure.savefig(page.parent / "figures" / f"{name}.png", dpi=150)
    caption = textwrap.fill(f"*Figure. {escaped(figure.caption)}*", 120, break_on_hyphens=False)
    caption = re.sub(r"\n(?=[-+] |\d+\. )", " ", caption)  # such a line would start a list
    page.write_text(f"{content[: shown.start(1)]}\n{caption}\n{content[shown.end(1) :]}", encoding="utf-8")
