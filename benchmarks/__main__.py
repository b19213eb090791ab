"""`python -m benchmarks [NAME...] [--write]` runs `bench_NAME.py` and, if asked, rewrites its section of the docs."""

import argparse
import importlib
import inspect
import os
import platform
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def hardware() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = f"{cpu['model name']} (family {cpu['cpu family']})" if "model name" in cpu else platform.machine()
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"


def section(name: str) -> str:
    """The module's docstring gives the title and the method; its tables follow."""
    module = importlib.import_module(f"benchmarks.bench_{name}")
    parts = [f"## {inspect.getdoc(module)}\n", f"`make bench ONLY={name}`, on {hardware()}.\n"]
    print(*parts, sep="\n", flush=True)
    for table in module.run():
        parts.append(table.markdown())
        print(parts[-1], flush=True)
    return "\n".join(parts)


def publish(name: str, text: str) -> None:
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, _, rest = PAGE.read_text().partition(opening)
    PAGE.write_text(f"{before.rstrip()}\n\n{opening}{text}{closing}{rest.partition(closing)[2]}")


parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(NAMES)}")
parser.add_argument("--write", action="store_true", help="put the results into docs/benchmarks.md")
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
for chosen in options.names or NAMES:
    result = section(chosen)
    if options.write:
        publish(chosen, result)
