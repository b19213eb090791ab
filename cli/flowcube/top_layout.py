"""The answer of `flowcube top`, laid out for people."""

from collections.abc import Iterator
from typing import Any

from flowcube import output
from flowcube.capture_progress import spell_skipped

COUNTS = ("estimate", "lower", "upper")
SAMPLED = ("sampled_lower", "sampled_upper")


def flat_rows(result: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """The flows without nesting, and the columns of their figures."""
    rows = [
        flow | {f"sampled_{end}": value for end, value in flow.get("sampled", {}).items()} for flow in result["flows"]
    ]
    return rows, [*COUNTS, *(name for name in SAMPLED if rows and name in rows[0])]


def as_text(result: dict[str, Any], live: bool = False) -> str:
    """A `live` view is cut at the edge of the screen, so its figures come first."""
    totals, by = result["totals"], result["by"]
    rows, figures = flat_rows(result)
    names = sorted({name for row in rows for name in row} - {*result["per"], *figures, "sampled"}, key=_source_first)
    rows = [dict.fromkeys(names, "") | row | {"share": row["estimate"] / max(1, totals[by])} for row in rows]
    cells = {**dict.fromkeys(figures, "{:,}".format), "share": "{:.2%}".format}
    columns = [*figures, "share", *result["per"]] if live else [*result["per"], *figures, "share"]
    table = output.table(rows, columns + names, cells) + "\n\n" if rows else ""
    return f"{totals['packets']:,} packets, {totals['bytes']:,} bytes\n\n{table}{' '.join(_notes(result))}"


def _source_first(name: str) -> tuple[bool, str]:
    return name.startswith("dst"), name


def _notes(result: dict[str, Any]) -> Iterator[str]:
    yield f"Counts are {result['by']}."
    sampling = result["sampling"]
    if sampling and sampling["interval"] > 1:
        yield f"They are scaled from samples of up to 1 in {sampling['interval']:,}; sampled_* is a 95% interval."
    if sampling and sampling["unscaled"]:
        yield "Records without a sampling rate are not scaled."
    if result["floor"]:
        yield f"No other flow has more than {result['floor']:,}."
    if result["skipped"]:
        yield f"Skipped: {spell_skipped(result['skipped'])}."
