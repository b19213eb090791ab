"""Questions about a stored history: by command, by API and in a browser."""

import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.features import inputs
from benchmarks.fleet import serving
from benchmarks.harness import FLOWCUBE, Table, process_cost, seconds

DAYS = {"a day": 1, "five weeks": 36, "a year": 365}
PACKETS_A_DAY = 86400 // 16
INTENTS: inputs.Intents = {
    "top": {"measure": {"top": 100, "every": "1h"}},
    "sources": {"measure": {"cardinality": "src_ip", "every": "6h"}},
    "fan-in": {"measure": {"distinct": "src_ip", "per": ["dst_port"], "every": "6h"}},
}
NOON = inputs.START + 12 * 3600
COMMANDS = {"query": ["query", "top"], "changes": ["changes"], "why": ["why", "top", "--at", str(NOON)]}
REQUESTS = (
    *(f"/api/traffic?intent={name}&points=200" for name in INTENTS),
    f"/api/why?intent=top&time={NOON}",
    "/api/changes",
    "/api/intents",
    "/api/devices",
    "/api/alerts",
)
PAGES = ("/", "/traffic?intent=top", "/changes", "/intents", "/devices", "/alerts")

Figure = tuple[str, float, float]
"""What was timed, its seconds, and the megabytes of the command or the server."""


def questions(scratch: Path) -> Table:
    rows: dict[str, dict[str, object]] = {}
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for span, days in DAYS.items():
            for name, elapsed, megabytes in _figures(inputs.workspace(scratch / span, INTENTS), days, browser):
                rows.setdefault(name, {"what": name})[f"{span}, s"] = elapsed
                if days == max(DAYS.values()):
                    rows[name][f"{span}, MB"] = megabytes
    return Table("A history of three intents. For the API and the pages, memory is the server's.", list(rows.values()))


def _figures(workspace: Path, days: int, browser: Browser) -> Iterator[Figure]:
    ingest = ["ingest", *map(str, inputs.files("history", days * PACKETS_A_DAY))]
    for name, words in {"ingest": ingest, **COMMANDS}.items():
        cost = process_cost(FLOWCUBE, "-C", workspace, *words)
        yield f"`flowcube {name}`", cost.seconds, cost.peak_mb
    with serving(workspace, {}) as (client, server), browser.new_page(base_url=str(client.base_url)) as page:
        status = Path(f"/proc/{server.process.pid}/status")
        _visit(page, "/intents")  # The browser and the server have yet to load their code.
        for path in REQUESTS:
            elapsed = seconds(lambda: client.get(path).raise_for_status())  # noqa: B023
            yield f"`GET {path.partition('&')[0]}`", elapsed, _peak_mb(status)
        for path in PAGES:
            yield f"page `{path}`", seconds(partial(_visit, page, path)), _peak_mb(status)


def _visit(page: Page, path: str) -> None:
    page.goto(path)
    page.wait_for_function(
        "() => document.querySelector('h1') && !document.querySelector('.loading, [aria-busy=true]')"
    )
    if errors := page.get_by_role("alert").all_inner_texts():
        raise RuntimeError(f"{path} shows {errors}")


def _peak_mb(status: Path) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
