"""Stores the reports of capture files, each exactly once however often it is asked to."""

import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from flowcube_agent.batch import Batch, Skip
from flowcube_agent.captures.content import Content
from flowcube_agent.captures.reader import BLOCK_BYTES, STDIN, Capture
from flowcube_agent.enrich import Enrich
from flowcube_agent.replay import replay
from flowcube_agent.running.selection import select
from flowcube_agent.tally import Tally
from flowcube_collector.publisher import Publisher
from flowcube_intents.jobs import Job

Identity = tuple[str, int, int]
"""A report's intent, window and part."""


@dataclass
class Outcome:
    """What reading one capture came to."""

    traffic: Tally = field(default_factory=Tally)
    published: int = 0
    already_stored: int = 0


def rereadable(capture: Capture, scratch: Path, cleanup: ExitStack) -> Capture:
    """A capture is read twice, so one that comes through a pipe is first copied to a file in `scratch`."""
    if capture.path != STDIN and capture.path.is_file():
        return capture
    copy = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=scratch, prefix="piped-"))  # noqa: SIM115
    with capture.open() as pipe:
        shutil.copyfileobj(pipe, copy)
    copy.flush()
    return Capture(Path(copy.name), capture.progress, capture.name)


def check_usable(capture: Capture) -> None:
    """Raise now what reading it would raise later. For most files this takes only their first block."""
    for batch in Capture(capture.path, name=capture.name).batches():
        if (batch.rows["skipped"] != Skip.UNSUPPORTED_LINK_TYPE).any():
            return


def stream_of(capture: Capture) -> str:
    """The digest of the decompressed content, which is the same under any name and compression."""
    digest, block = hashlib.sha256(), memoryview(bytearray(BLOCK_BYTES))
    with capture.open() as file:
        content = Content(file, capture.progress)
        while size := content.fill(block):
            digest.update(block[:size])
    return digest.hexdigest()[:32]


def ingest(
    capture: Capture,
    stream: str,
    jobs: Sequence[Job],
    stored: Collection[Identity],
    seed: int,
    publisher: Publisher,
    enrich: Enrich | None = None,
) -> Outcome:
    """Publish the capture's reports that are not among the `stored`. The caller flushes the publisher."""
    outcome = Outcome()
    for report in replay(jobs, _tallied(capture.batches(), outcome.traffic), seed, stream, enrich):
        if (report.intent, report.window, report.part) in stored:
            outcome.already_stored += 1
        else:
            publisher.publish([report])
            outcome.published += 1
    return outcome


def _tallied(batches: Iterable[Batch], tally: Tally) -> Iterator[Batch]:
    for batch in batches:
        tally.add(select(batch.rows, by_bytes=True), None)
        yield batch
