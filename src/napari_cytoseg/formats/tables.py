"""Tables out, as CSV or XLSX, with text that stays text in a spreadsheet."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write

_SHEET_ROWS = 1_048_575
_ROWS_AT_ONCE = 20_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: str | Path, table: "pd.DataFrame", summary: "pd.DataFrame | None" = None) -> None:
    """Write CSV or XLSX, by the extension of `path`. A workbook takes `summary` as its last sheet."""
    path = Path(path)
    check_table_name(path)
    with atomic_write(path) as file:
        if path.suffix.lower() == ".csv":
            _write_csv(file, table)
        else:
            _write_xlsx(file, [table], summary)


def write_workbook(path: Path, parts: Iterable["pd.DataFrame"], summary: "pd.DataFrame") -> None:
    """From the parts of a long table, of which only one is held at a time."""
    with atomic_write(path) as file:
        _write_xlsx(file, parts, summary)


def read_parts(path: Path) -> Iterator["pd.DataFrame"]:
    """A CSV of our own, some rows at a time. A type called "NA", "1" or "+" comes back as it was."""
    texts = dict.fromkeys(("image", "case", "region", "type"), str)
    with pd.read_csv(
        path, chunksize=_ROWS_AT_ONCE, dtype=texts, keep_default_na=False, na_values=[""]
    ) as parts:
        for part in parts:
            yield part.assign(**{name: part[name].fillna("").map(as_typed) for name in texts if name in part})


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
    file.write(text.encode(_encoding(text), "replace"))


def csv_lines(table: "pd.DataFrame") -> list[bytes]:
    """Each row in UTF-8, for a long table that is put together from parts."""

    def texts(column: "pd.Series") -> Iterable[str]:
        if column.dtype.kind in "biu":
            return map(str, column.tolist())
        if column.dtype.kind == "f":
            return decimals(column.tolist())
        return column.map({text: _quoted(str(not_a_formula(text))) for text in column.unique()})

    columns = [texts(column) for _, column in table.items()]
    return [",".join(row).encode(errors="replace") for row in zip(*columns, strict=True)]


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if set(text) & set('",\r\n') else text


def write_lines(path: Path, names: Sequence[str], lines: Iterable[bytes], texts: Iterable[str]) -> None:
    """A CSV of `csv_lines`. `texts` are all of users' own that may be in them."""
    with atomic_write(path) as file:
        file.write(f"{','.join(names)}\r\n".encode(_encoding("".join(texts))))
        file.writelines(line + b"\r\n" for line in lines)


def _encoding(text: str) -> str:
    """Excel reads accents only after a byte order mark, which plainer readers would rather not meet."""
    return "ascii" if text.isascii() else "utf-8-sig"


def _decimals(column: "pd.Series") -> "pd.Series":
    return pd.Series(decimals(column.tolist()), column.index, object)


def decimals(values: Sequence[float]) -> list[str]:
    """All in one go, which takes half the time. NaN is left empty."""
    return ("%.8g " * len(values) % tuple(values)).replace("nan", "").split(" ")[:-1]


def not_a_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def as_typed(text: str) -> str:
    """Undoes `not_a_formula`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _write_xlsx(file: BinaryIO, parts: Iterable["pd.DataFrame"], summary: "pd.DataFrame | None") -> None:
    from xlsxwriter.exceptions import FileCreateError

    # In memory, because after an error the library leaves its zip open, to fail again as it is collected.
    packed = io.BytesIO()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            _fill_book(packed, parts, summary, scratch)
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _fill_book(
    file: BinaryIO, parts: Iterable["pd.DataFrame"], summary: "pd.DataFrame | None", scratch: str
) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch}
    with xlsxwriter.Workbook(file, options) as book:
        _add_sheets(book, parts)
        if summary is not None:
            _add_sheets(book, [summary], "Summary")


def _add_sheets(book: Any, parts: Iterable["pd.DataFrame"], title: str | None = None) -> None:
    """Rows that one sheet cannot hold go on in the next."""
    sheet, row = None, 0
    for part in parts:
        names = list(part.columns)
        sheet = sheet or _new_sheet(book, names, title)
        for values in part.astype(object).where(part.notna(), None).to_numpy().tolist():
            if row == _SHEET_ROWS:
                sheet.autofilter(0, 0, row, len(names) - 1)
                sheet, row = _new_sheet(book, names, None), 0
            row += 1
            sheet.write_row(row, 0, values)
    if sheet is not None:
        sheet.autofilter(0, 0, row, max(len(names) - 1, 0))


def _new_sheet(book: Any, names: Sequence[object], title: str | None) -> Any:
    sheet = book.add_worksheet(title)
    sheet.add_write_handler(str, _write_text)
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(names):
        sheet.set_column(column, column, max(len(str(name)) + 4, 12))
    sheet.write_row(0, 0, names, book.add_format({"bold": True}))
    return sheet


def _write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> int:
    return sheet.write_string(row, column, text.encode(errors="replace").decode(), *style)
