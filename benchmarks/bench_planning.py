"""Planning

A workspace of 100 intents over 10,000 devices, planned by `flowcube plan` as a whole process: start-up, reading the
YAML, compiling, comparing with the applied state and printing. Every device has a traffic source (a quarter each of
capture, XDP, P4 and flow export) and is polled, under 4 vendors with 5 OS versions each. A fifth of the intents are
device counters, and every intent covers every device, so there are a million jobs. Times are the best of two runs.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FLOWCUBE, Table, process_cost
from flowcube_intents.starter import create_workspace

DEVICES, INTENTS = 10_000, 100
_KEYS = ("src_ip", "dst_ip/24", "[src_ip, dst_ip]", "[protocol, dst_port]", "[src_ip, dst_ip, src_port, dst_port]")
_COUNTERS = ("in_bytes, unit: bytes", "out_bytes, unit: bits", "in_errors, unit: packets", "cpu, unit: percent")


def _device(number: int) -> str:
    address = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
    source = (
        "capture: {interfaces: [eth0]}",
        "xdp: {interfaces: [eth0]}",
        f"p4: {{address: '{address}:9559', memory: 1GiB}}",
        f"export: {{address: {address}}}",
    )[number % 4]
    return f"""  device-{number:05}:
    role: {("edge", "spine", "leaf")[number % 3]}
    site: site-{number % 50}
    vendor: {("cisco", "juniper", "arista", "acme")[number // 7 % 4]}
    os_version: 4.{8 + number % 5}
    {source}
    snmp: {{address: {address}, community: {{env: COMMUNITY}}}}
"""


def _intent(number: int) -> str:
    head = f"intent: intent-{number}\nowner: team-{number % 7}\nscope: {{role: [edge, spine, leaf]}}\n"
    if number % 5 == 0:
        return head + f"measure: {{counter: {_COUNTERS[number % 4]}, every: 30s}}\n"
    measure = f"measure: {{top: 20, per: {_KEYS[number % 5]}, every: 10s}}\n"
    return head + measure + f"filter: {{dst_port: {number}}}\naccuracy: {{for_flows_above: 1%, error: 5%}}\n"


def _write(directory: Path, old: str = "", new: str = "") -> None:
    inventory = "devices:\n" + "".join(map(_device, range(DEVICES)))
    (directory / "inventory.yaml").write_text(inventory.replace(old, new))
    for number in range(INTENTS):
        (directory / "intents" / f"{number}.yaml").write_text(_intent(number).replace(old, new))


def _row(case: str, directory: Path, target: str = "under 3 s and 1,000 MB") -> dict[str, object]:
    cost = min((process_cost(FLOWCUBE, "-C", directory, "plan") for _ in range(2)), key=lambda cost: cost.seconds)
    return {"plan": case, "seconds": cost.seconds, "peak MB": cost.peak_mb, "target": target}


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        create_workspace(directory)
        rows = [_row("a new workspace: 1 intent, 1 device", directory, "under 1 s")]
        (directory / "intents" / "top-talkers.yaml").unlink()
        _write(directory)
        rows.append(_row("everything is new", directory))
        process_cost(FLOWCUBE, "-C", directory, "apply", "--yes")
        for case, old, new in [
            ("no change", "", ""),
            ("the window of 80 intents", "every: 10s", "every: 20s"),
            ("the OS version of 2,000 devices", "os_version: 4.9", "os_version: 4.13"),
        ]:
            _write(directory, old, new)
            rows.append(_row(case, directory))
    yield Table(f"{INTENTS} intents over {DEVICES:,} devices", rows)
