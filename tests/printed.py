"""Reading a figure as a printer and a reader would."""

import re
import zlib
from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg


def pdf_facts(path):
    """Its width and height in inches, the sizes of its type, and whether every font is embedded and none is Type 3."""
    raw = path.read_bytes()
    size = [float(each) / 72 for each in re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", raw).groups()]
    page = zlib.decompressobj().decompress(raw[raw.index(b"stream\n") + 7 :])
    embedded = b"/Type3" not in raw and 0 < raw.count(b"/Type /FontDescriptor") == raw.count(b"/FontFile2")
    return *size, {float(each) for each in re.findall(rb"/F\d+ (\S+) Tf", page)}, embedded


def spoiled_text(figure):
    """The texts that run off the figure, and the pairs that overlap."""
    boxes, renderer = {}, FigureCanvasAgg(figure).get_renderer()
    draw_text = renderer.draw_text

    def note(*arguments, mtext=None, **options):
        if mtext is not None:
            boxes[mtext] = mtext.get_window_extent(renderer).padded(-0.012 * figure.dpi)
        draw_text(*arguments, mtext=mtext, **options)

    renderer.draw_text = note
    figure.draw(renderer)
    for ax in figure.axes:  # the renderer is not told which text a line of several belongs to
        for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.get_yticklabels(), *ax.get_xticklabels()):
            if "\n" in text.get_text() and text.get_visible():
                boxes[text] = text.get_window_extent(renderer).padded(-0.012 * figure.dpi)
    outside = [text.get_text() for text, box in boxes.items() if figure.bbox.count_contains(box.corners()) < 4]
    return outside + [(a.get_text(), b.get_text()) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]


def assert_printable(folder, widths=(3.25, 6.75)):
    """Every figure in the folder, by its files."""
    paths = list(folder.glob("*.pdf"))
    assert paths
    for path in paths:
        width, height, sizes, embedded = pdf_facts(path)
        assert round(width, 2) in widths and height < 9 and min(sizes) >= 7 and embedded, path
        assert re.fullmatch(r"[A-Z].+\.\n", path.with_suffix(".txt").read_text(encoding="utf-8")), path
