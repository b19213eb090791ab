"""The tutorial's `sh` blocks run as one script, and show what its text says. `console` blocks need privilege."""

import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from tests.support.command import FLOWCUBE, flowcube_json
from tests.support.traffic import capture_of, traffic

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
NOON = datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp()


def test_the_tutorial_works_as_written(tmp_path):
    first = traffic(seconds=180, start=NOON)
    capture_of(first, tmp_path / "first.pcap")
    capture_of(traffic(seconds=180, start=NOON + 180, seed=2), tmp_path / "second.pcap")
    blocks = re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    done = subprocess.run(
        ["sh", "-ec", "echo ====\n".join(blocks)],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(FLOWCUBE).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    top, kept, _, alerted, broken, explained, undone = done.stdout.split("====\n")

    totals = f"{len(first):,} packets, {first['bytes'].sum():,} bytes"
    assert totals in top
    assert totals in kept
    assert "bandwidth-flood would fire" in alerted
    assert re.search(r"critical +bandwidth-flood: dst_ip=", alerted)
    assert broken.startswith("Breaking")
    assert "warning: a breaking change" in broken
    assert explained.startswith("Verdict: the measurement")
    assert "Only UDP" in explained.partition("origin")[0]
    assert undone.endswith("No changes.\n")
    assert "filter" not in (tmp_path / "site/intents/top-talkers.yaml").read_text()

    # As with `--at now` on live traffic, the window that is asked about has not been reported yet.
    present = flowcube_json("-C", tmp_path / "site", "why", "top-talkers", "--at", "2025-03-01T12:06:05Z")
    assert (present["verdict"], present["onset"]) == ("the measurement", "2025-03-01T12:03:00Z")
