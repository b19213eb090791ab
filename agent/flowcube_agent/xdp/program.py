"""Writes the part of the eBPF program that depends on the jobs, then compiles and loads it."""

import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from flowcube_agent.running.filters import edges_of
from flowcube_agent.sources.ring import SNAP_BYTES
from flowcube_agent.xdp import libbpf
from flowcube_agent.xdp.banks import Banks, bank_cells, lane_count, shape_of
from flowcube_agent.xdp.handover import Handover
from flowcube_intents.conditions import Condition
from flowcube_intents.jobs import Job
from flowcube_intents.keys import FIELDS, KeyField, key_width
from flowcube_sketches.errors import LimitError, UnavailableError

SOURCES = Path(__file__).with_name("bpf")
MAX_JOBS = 62
"""The kernel lets a program use 64 maps. The ring and the filters take one each."""
INLINED_JOBS = 8
"""A call can cost as much as counting the packet, but one function cannot be long enough for all jobs."""
NEEDS_CLANG = "XDP needs clang 14 or later and libbpf's headers (Debian: apt install clang libbpf-dev)"

_SHAPE = ("words", "stages", "buckets", "light_rows", "light_width", "light_start")
_JOB = """
LANES(lanes{number});

{linkage} int job{number}(const struct packet *packet)
{{
	if (!packet || !(packet->dropped || ({passes})))
		return 0;
	__u64 seed, *cells = enter(&lanes{number}, {cells}, packet, &seed);
	if (cells) {{
		{sketching}
	}}
	return 0;
}}
"""


def build(counters: Sequence[Banks], handover: Handover) -> libbpf.Descriptor:
    """A program that counts into these banks, and leaves what they hold as it is."""
    if len(counters) > MAX_JOBS:
        raise LimitError(f"XDP runs {MAX_JOBS} jobs at most, counting both versions of a changed one")
    maps = {f"lanes{number}": banks.map for number, banks in enumerate(counters)}
    return libbpf.load(compile_c(source_of([banks.job for banks in counters])), maps | {"ring": handover.map})


def source_of(jobs: Sequence[Job]) -> str:
    """C in which the jobs' keys, filters and sizes are constants. It holds neither the seed nor any text of a user."""
    edges = ["{0, 0}"]  # C has no empty arrays.
    functions = [
        _JOB.format(
            number=number,
            linkage="INLINE" if number < INLINED_JOBS else "__noinline",
            passes=" && ".join(_test(condition, edges) for condition in job.filter) or "true",
            cells=bank_cells(job),
            sketching="\n\t\t".join(_sketching(job)),
        )
        for number, job in enumerate(jobs)
    ]
    calls = " ".join(f"job{number}(packet);" for number in range(len(jobs)))
    return "\n".join(
        [
            f"#define CPUS {lane_count()}\n#define EDGES {len(edges)}\n#define SNAP_BYTES {SNAP_BYTES}",
            '#include "flowcube.bpf.c"',
            f"const struct wide edges[EDGES] = {{{', '.join(edges)}}};",
            *functions,
            f"INLINE void count(const struct packet *packet) {{ {calls} }}\n",
        ]
    )


def compile_c(source: str) -> bytes:
    """An eBPF object file."""
    # Debian keeps the kernel's headers for each architecture in a folder that clang does not search for this target.
    headers = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
    command = ["clang", "-target", "bpf", "-mcpu=v3", "-O2", "-g", "-I", str(SOURCES), "-idirafter", headers]
    try:
        done = subprocess.run([*command, "-x", "c", "-c", "-", "-o", "-"], input=source.encode(), capture_output=True)
    except FileNotFoundError:
        raise UnavailableError(NEEDS_CLANG) from None
    if done.returncode:
        errors = [line for line in done.stderr.decode(errors="replace").splitlines() if "error" in line]
        raise UnavailableError("; ".join([NEEDS_CLANG, *errors[:1]]))
    return done.stdout


def _test(condition: Condition, edges: list[str]) -> str:
    """An expression. The edges that it searches are added to `edges`."""
    first, own = len(edges), edges_of(condition).tolist()
    edges += [f"{{{high:#x}, {low:#x}}}" for high, low in own]
    values = (
        f"packet->{name}.high, packet->{name}.low" if FIELDS[name].kind == "address" else f"0, packet->{name}"
        for name in condition.fields
    )
    return f"{'!' * condition.negated}({' || '.join(f'within({first}, {len(own)}, {value})' for value in values)})"


def _sketching(job: Job) -> list[str]:
    if not (shape := shape_of(job)):
        return []
    sizes = ", ".join(f".{name} = {getattr(shape, name)}" for name in _SHAPE)
    weight = "packet->packet_size" if job.weight == "bytes" else "1"
    insertion = f"insert((struct shape){{{sizes}}}, cells, seed, &key, {weight});"
    fields = [_putting(field, 8 * key_width(job.key[after:])) for after, field in enumerate(job.key, 1)]
    return ["struct key key = {};", *fields, insertion]


def _putting(field: KeyField, bit: int) -> str:
    if FIELDS[field.name].kind == "address":
        return f"put_address(&key, {bit}, &packet->{field.name}, {field.ipv4_prefix}, {field.ipv6_prefix});"
    return f"put(&key, {bit}, packet->{field.name});"
