"""Writing measured results into the manual."""

import re
from collections.abc import Mapping
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rewrite(page: Path, blocks: Mapping[str, str]) -> None:
    """Put each text between the page's `<!-- name -->` and the `<!-- end -->` that follows."""
    content = page.read_text(encoding="utf-8")
    for name, text in blocks.items():
        if not (block := re.search(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", content, flags=re.DOTALL)):
            raise ValueError(f"{page} has no block named {name}")
        content = f"{content[: block.start()]}{text}\n{content[block.end() :]}"
    page.write_text(content, encoding="utf-8")
