"""Tables out, as CSV or XLSX, with text that stays text in a spreadsheet."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write

_SHEET_ROWS = 1_048_575
_Sheet = tuple[str | None, "pd.DataFrame"]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: str | Path, table: "pd.DataFrame", summary: "pd.DataFrame | None" = None) -> None:
    """Write CSV or XLSX, by the extension of `path`. A workbook takes `summary` as its last sheet."""
    path = Path(path)
    check_table_name(path)
    with atomic_write(path) as file:
        if path.suffix.lower() == ".csv":
            _write_csv(file, table)
        else:
            parts = range(0, max(len(table), 1), _SHEET_ROWS)
            sheets: list[_Sheet] = [(None, table.iloc[start : start + _SHEET_ROWS]) for start in parts]
            _write_xlsx(file, sheets if summary is None else [*sheets, ("Summary", summary)])


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise CytosegError(f"Cannot write {path}: a table's name must end in .csv or .xlsx.")


def mixed_units(table: "pd.DataFrame") -> str:
    """What to tell the user if only some images of a joined table have a pixel size. Otherwise nothing."""
    in_pixels = table.filter(regex="_px2?$").notna().any(axis=1)
    if not (in_pixels.any() and table.filter(regex="_um2?$").notna().any(axis=None)):
        return ""
    first, *others = table["image"][in_pixels].unique()
    names = first + (f" and {len(others):,} more" if others else "")
    return (
        f"The table mixes units: with no pixel size, {names} is measured in the _px columns, "
        "and is missing from the _um columns of the other images."
    )


def _write_csv(file: BinaryIO, table: "pd.DataFrame") -> None:
    texts = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: texts[name].map(not_a_formula) for name in texts})
    # Ten times as fast as pandas' own `float_format`.
    floats = table.select_dtypes(include=["float32", "float64"])
    table = table.assign(**{name: _decimals(floats[name]) for name in floats})
    text = table.to_csv(index=False, lineterminator="\r\n")
    # Excel reads accents only after a byte order mark, which plainer readers would rather not meet.
    file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def _decimals(column: "pd.Series") -> "pd.Series":
    texts = [f"{value:.8g}" if value == value else "" for value in column.tolist()]
    return pd.Series(texts, column.index, object)


def not_a_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def as_typed(text: str) -> str:
    """Undoes `not_a_formula`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _write_xlsx(file: BinaryIO, sheets: list[_Sheet]) -> None:
    from xlsxwriter.exceptions import FileCreateError

    # In memory, because after an error the library leaves its zip open, to fail again as it is collected.
    packed = io.BytesIO()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            _fill_book(packed, sheets, scratch)
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _fill_book(file: BinaryIO, sheets: list[_Sheet], scratch: str) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch}
    with xlsxwriter.Workbook(file, options) as book:
        for title, part in sheets:
            sheet = book.add_worksheet(title)
            sheet.add_write_handler(str, _write_text)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(part), max(len(part.columns) - 1, 0))
            for column, name in enumerate(part.columns):
                sheet.set_column(column, column, max(len(str(name)) + 4, 12))
            sheet.write_row(0, 0, part.columns, book.add_format({"bold": True}))
            for row, values in enumerate(
                part.astype(object).where(part.notna(), None).to_numpy().tolist(), 1
            ):
                sheet.write_row(row, 0, values)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> int:
    return sheet.write_string(row, column, text.encode(errors="replace").decode(), *style)
