"""What the commands that read captures show on stderr."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def reading(paths: Sequence[Path], passes: int = 1) -> Iterator[Callable[[int], object]]:
    """A progress bar, if stderr is a terminal. Gives the function to tell how many more bytes were read."""
    if not sys.stderr.isatty():
        yield lambda size: None
        return
    from rich import progress
    from rich.console import Console

    total = passes * sum(path.stat().st_size for path in paths) if all(path.is_file() for path in paths) else None
    amount = progress.TaskProgressColumn() if total else progress.FileSizeColumn()
    columns = "reading", progress.BarColumn(), amount, progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda size: bar.advance(task, size)


def outlast_the_writer(paths: Sequence[Path]) -> None:
    """In `tcpdump -w - | flowcube top -`, Ctrl-C is for tcpdump, and we read on to the end. A second one is for us."""
    if Path("-") in paths and not sys.stdin.isatty() and not sys.stdin.seekable():
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))


def spell_skipped(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
