"""Results on stdout, as a table, JSON or CSV. Text from users and devices stays text in each."""

import csv
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

Row = Mapping[str, Any]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]

_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)] if code != ord("\n")}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def show(
    form: Format,
    document: Row,
    rows: Sequence[Row],
    *,
    columns: Sequence[str] = (),
    cells: Mapping[str, Callable[[Any], str]] | None = None,
    above: str = "",
    below: str = "",
) -> None:
    """Print `document` as JSON, or `rows` as CSV or as a table.

    `columns` defaults to every field of the rows. Only a table has the lines `above` and `below`, and only there
    do the functions in `cells` spell their columns.
    """
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    if form is Format.JSON:
        print(json.dumps(document, indent=2))
    elif form is Format.CSV:
        lines = [columns, *([row.get(column) for column in columns] for row in rows)] if columns else []
        csv.writer(sys.stdout, lineterminator="\n").writerows([_csv_cell(cell) for cell in line] for line in lines)
    else:
        body = table(rows, columns, cells or {}) if rows else ""
        say("\n\n".join(part for part in (above, body, below) if part))


def say(text: str) -> None:
    """Print a result that is prose."""
    print(text.translate(_CONTROLS))


def warn(text: str) -> None:
    print(f"warning: {text}".translate(_CONTROLS), file=sys.stderr)


def fail(text: str) -> None:
    print(f"error: {text}".translate(_CONTROLS), file=sys.stderr)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _table_cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def table(rows: Sequence[Row], columns: Sequence[str], cells: Mapping[str, Callable[[Any], str]]) -> str:
    """Aligned columns that never cut or wrap a value, so that an address can be copied or piped whole."""
    laid_out = []
    for column in columns:
        values = [row.get(column) for row in rows]
        spell = cells.get(column, _table_cell)
        texts = [column, *(("-" if v is None else spell(v)).replace("\n", " ").translate(_CONTROLS) for v in values)]
        width = max(map(len, texts))
        align = str.rjust if all(isinstance(value, int | float | None) for value in values) else str.ljust
        laid_out.append([align(text, width) for text in (texts[0], "-" * width, *texts[1:])])
    return "\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True))
