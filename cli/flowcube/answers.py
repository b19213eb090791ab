"""The answer to a query, as the command line prints it."""

from collections.abc import Iterator
from typing import Any

from flowcube import output
from flowcube.capture_progress import spell_skipped
from flowcube.times import spell_time
from flowcube_collector.query.models import Answer, Figure, Meaning, Timeline
from flowcube_intents.quantities import format_duration, format_size

_BOUNDS = ("estimate", "lower", "upper")
_STATISTICAL = ("distinct", "cardinality", "entropy")
_MEANS = {"entropy": "means over windows", "distribution": "means per window", "counters": "means per window"}
_MEANS["derived"] = "computed from means per window"


def show_answer(form: output.Format, answer: Answer) -> None:
    """In JSON, a flow's key fields stand beside its counts."""
    document = answer.model_dump(mode="json")
    for name in ("flows", "moves"):
        document[name] = [row.pop("key") | row.pop("names", {}) | row for row in document[name]]
    for warning in _warnings(answer):
        output.warn(warning)
    cells = dict.fromkeys([*_BOUNDS, "peak", "before", "after", "size", "flows"], _spell_number) | {
        "share": "{:.2%}".format
    }
    rows = _series_rows(answer, answer.timeline) if answer.timeline else _rows(answer, document, form)
    output.show(form, document, rows, cells=cells, above=_heading(answer), below=_footing(answer))


def _rows(answer: Answer, document: dict[str, Any], form: output.Format) -> list[dict[str, Any]]:
    if answer.meaning and answer.meaning.kind in ("changes", "distribution"):
        return [*document["moves"], *document["sizes"]]
    if not answer.flows:
        alone = answer.value and answer.meaning and answer.meaning.kind not in ("top", "flows")
        return [_figures(answer.value)] if alone and answer.value else []
    names = dict.fromkeys(name for flow in answer.flows for name in flow.names if form is output.Format.TABLE)
    return [flow.key | _figures(flow) | {name: flow.names.get(name, "") for name in names} for flow in answer.flows]


def _figures(figure: Figure) -> dict[str, Any]:
    row = figure.model_dump(include={"estimate", "share", "peak"} if figure.lower is None else {*_BOUNDS, "share"})
    if figure.sampled:
        row |= {"sampled_lower": figure.sampled.lower, "sampled_upper": figure.sampled.upper}
    return {name: value for name, value in row.items() if value is not None or name == "upper"}


def _series_rows(answer: Answer, timeline: Timeline) -> list[dict[str, Any]]:
    drawn = [(flow.key, flow.series) for flow in answer.flows] or [({}, answer.value.series if answer.value else None)]
    return [
        {"time": f"{time:%Y-%m-%dT%H:%M:%SZ}"} | key | {name: _whole(getattr(series, name)[step]) for name in _BOUNDS}
        for step, time in enumerate(timeline.times)
        for key, series in drawn
        if series
    ]


def _whole(value: float | None) -> float | None:
    return int(value) if value is not None and value == int(value) else value


def _spell_number(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 10_000 else f"{value:,.4g}"


def _span(meaning: Meaning) -> str:
    return f"{spell_time(meaning.start)} to {spell_time(meaning.end)} UTC"


def _heading(answer: Answer) -> str:
    if not (meaning := answer.meaning):
        return (
            f"{answer.intent}: nothing is stored in this range.\n"
            "Reports come from `flowcube ingest`, at the capture's own times, or from `flowcube serve` as windows end."
        )
    devices = answer.devices[0] if len(answer.devices) == 1 else f"{len(answer.devices):,} devices"
    heading = f"{answer.intent} on {devices}, {_span(meaning)}" + f", in {meaning.unit}" * (meaning.unit != "count")
    if answer.totals.packets or meaning.kind in ("top", "flows"):
        heading += f"\n{answer.totals.packets:,} packets, {answer.totals.bytes:,} bytes"
    return heading


def _footing(answer: Answer) -> str:
    kind, lines = answer.meaning.kind if answer.meaning else "", []
    if answer.floor:
        lines.append(f"No other key has more than {'' if answer.guaranteed else 'about '}{answer.floor:,}.")
    if kind in _MEANS:
        lines.append(f"These are {_MEANS[kind]}.")
    if kind in _STATISTICAL:
        lines.append("Lower and upper are a statistical 95% interval, not a guarantee.")
    if kind == "sketch" and not answer.flows:
        lines.append("Look up a flow by giving --where for each field of its key.")
    if answer.sampling:
        lines.append(f"Sampled at up to 1 in {answer.sampling.interval:,}, so these figures are statistical.")
    if answer.additive and not answer.disjoint:
        lines.append("A packet counts once for each device that saw it.")
    if answer.lost:
        lines.append(f"Not counted: {spell_skipped(answer.lost)}.")
    return "\n".join(lines)


def _warnings(answer: Answer) -> Iterator[str]:
    for other in answer.other_meanings:
        yield (
            f"a breaking change parts these results from those of {_span(other)} "
            f"(per {','.join(other.key) or 'device'}, in {other.unit}, every {format_duration(other.every)}); "
            f"see those with --meaning {other.meaning}"
        )
    if answer.gap:
        yield "part of this range was not measured, so there are no upper bounds; --step shows where"
    if answer.provisional:
        yield "more reports for the end of this range are expected"
    if answer.sampling and answer.sampling.unscaled:
        yield "some records had no sampling rate and were counted once; set the device's rate in the inventory"
    if answer.missed_target:
        remedy = f"; budget.reserve: {format_size(answer.memory_needed)} would meet it" if answer.memory_needed else ""
        yield f"{answer.missed_target:,} of {answer.reports:,} reports missed the accuracy target{remedy}"
