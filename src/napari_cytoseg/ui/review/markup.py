"""Rich text for the Review dock's labels."""

import html
from collections.abc import Iterable, Mapping, Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_cytoseg.review.reports.tables import Table
from napari_cytoseg.ui.widgets.basics import text_label

GOOD, BAD, WARY, ACCENT = "#00a87e", "#e0563c", "#c77d00", "#3d8bff"
PANEL = "background: rgba(128, 128, 128, 30); border: none; border-radius: 6px;"


def rich_label() -> QLabel:
    """Only for markup that we built, with users' text escaped."""
    label = text_label()
    label.setTextFormat(Qt.TextFormat.RichText)
    return label


def colored(text: str, color: str) -> str:
    return f'<span style="color: {color}">{html.escape(text)}</span>'


def swatches(colors: Iterable[Sequence[int]]) -> str:
    return "".join(colored("■", "#" + bytes(color[:3]).hex()) for color in colors)


def legend(colors: Mapping[str, Sequence[int]]) -> str:
    return "&nbsp; ".join(f"{swatches([c])}&nbsp;{name.replace(' ', '&nbsp;')}" for name, c in colors.items())


def tables_html(tables: Iterable[Table]) -> str:
    def line(texts: Sequence[str]) -> str:
        rule = "border-bottom: 1px solid rgba(128, 128, 128, 70)"
        cells = (
            f'<td style="{rule}" align="{"right" if i else "left"}">{html.escape(t)}</td>'
            for i, t in enumerate(texts)
        )
        return f"<tr>{''.join(cells)}</tr>"

    def whole(table: Table) -> str:
        rows = [table.header, *table.rows] if len(table.header) > 2 else table.rows
        lines = "".join(map(line, rows))
        title = f'<p style="margin: 8px 0 2px 0"><b>{html.escape(table.title)}</b></p>'
        return f'{title}<table width="100%" style="border-collapse: collapse" cellpadding="2">{lines}</table>'

    return "".join(map(whole, tables))


def figure_label() -> QLabel:
    """A panel for one large figure."""
    label = rich_label()
    label.setStyleSheet(f"QLabel {{ {PANEL} padding: 5px 0; }}")
    return label
