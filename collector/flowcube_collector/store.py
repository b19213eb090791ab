"""ClickHouse, embedded or on a server, behind one small interface that any thread may use."""

import fcntl
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from flowcube_collector.migrate import migrate
from flowcube_collector.settings import StoreSettings
from flowcube_sketches.errors import ConflictError, DeniedError, FlowcubeError, InputError, LimitError, UnavailableError

if TYPE_CHECKING:
    from clickhouse_connect.driver import Client

FOLDER = Path(".flowcube", "store")
"""Where the embedded store lies in a workspace."""
MAX_SECONDS = 30
MAX_MEMORY = 2 << 30
LOCK_PATIENCE = 10.0
"""How long to wait for another command to let go of the embedded store."""

Parameters = Mapping[str, Any] | None

_SESSION: dict[str, Any] = {
    "max_execution_time": MAX_SECONDS,
    "max_memory_usage": MAX_MEMORY,
    "max_query_size": 4 << 20,
    # An insert that has returned must be on disk, and must have been written as one block.
    "async_insert": 0,
    "input_format_parallel_parsing": 0,
    "input_format_skip_unknown_fields": 0,
    "date_time_input_format": "best_effort",
    "session_timezone": "UTC",
    "enable_shared_storage_snapshot_in_query": 1,
    # chDB ignores a write that fails on a full disk, and then keeps a part of empty files in the place of good ones.
    # So inserts stop early, which leaves room for the merges that follow them.
    "min_free_disk_bytes_to_perform_insert": 256 << 20,
    # Compiling takes longer than these queries run.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
}
_CLUSTER_SESSION: dict[str, Any] = {
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    "prefer_global_in_and_join": 1,
    # Everyone uses the same replica while it is up, and so reads what was just written.
    "load_balancing": "in_order",
    "prefer_localhost_replica": 0,
}
_TIMEOUT, _OUT_OF_MEMORY = 159, 241
_DENIED = {192, 193, 194, 497, 516}


class Store:
    """Opening it creates or migrates the tables. SQL takes values as server-side parameters: `{name:Type}`."""

    def __init__(self, settings: StoreSettings, workspace: Path, served: Callable[[], object] = lambda: None) -> None:
        """`served` tells whether a server has the embedded store, so that waiting for it is of no use."""
        self.settings = settings
        self._workspace = workspace
        self._resources = ExitStack()
        self._idle: list[Client] = []
        self._guard = threading.Lock()
        self._closed = False
        try:
            if settings.url is None:
                self._resources.enter_context(_exclusive(workspace / FOLDER, served))
            self._create_database()
            migrate(self)
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, parameters: Parameters = None, *, binary: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        """The result of a query. Strings in the columns named by `binary` stay bytes."""
        return self._query(sql, parameters, binary)[1]

    def records(self, sql: str, parameters: Parameters = None, *, binary: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The same, with each row keyed by column name."""
        names, rows = self._query(sql, parameters, binary)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def packed(self, sql: str, parameters: Parameters = None, form: str = "RowBinary") -> bytes:
        """The result in a ClickHouse format. For columns of numbers, RowBinary is a NumPy record array."""
        with self._client() as client:
            return client.raw_query(sql, dict(parameters or {}), fmt=form)

    def execute(self, sql: str, parameters: Parameters = None) -> None:
        with self._client() as client:
            client.command(sql, dict(parameters or {}))

    def insert(self, table: str, records: Sequence[Mapping[str, Any]]) -> None:
        """Store rows durably. A column that a record lacks gets its default."""
        if records:
            self.insert_packed(table, (), msgspec.json.Encoder().encode_lines(records), "JSONEachRow")

    def insert_packed(self, table: str, columns: Sequence[str], rows: bytes, form: str = "RowBinary") -> None:
        """The same for rows that are already in a ClickHouse format."""
        try:
            with self._client() as client:
                client.raw_insert(table, columns or None, rows, fmt=form)
        except LimitError as error:
            # Batches are small, so the fault is not theirs: senders must try again.
            raise UnavailableError(f"ClickHouse is too busy to store rows: {error.__cause__}") from error

    def delete(self, table: str, where: str, parameters: Parameters = None) -> None:
        """Remove rows from the disk, and wait until they are gone."""
        target = f"{table}_local ON CLUSTER `{self.settings.cluster}`" if self.settings.cluster else table
        self.execute(
            f"ALTER TABLE {target} DELETE WHERE {where} SETTINGS mutations_sync = 2, max_execution_time = 0", parameters
        )

    def close(self) -> None:
        with self._guard:
            self._closed = True
            self._idle.clear()
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _query(self, sql: str, parameters: Parameters, binary: Sequence[str]) -> tuple[Sequence[str], list[Any]]:
        formats: dict[str, str | dict[str, str]] = {column: {"String": "bytes"} for column in binary}
        with self._client() as client:
            result = client.query(sql, dict(parameters or {}), column_formats=formats)
            return result.column_names, list(result.result_rows)

    def _create_database(self) -> None:
        name, cluster = self.settings.database, self.settings.cluster
        with self._client() as client:
            client.database = None
            # Asking first spares a user who was given a database the right to create one.
            if cluster or not client.command(f"EXISTS DATABASE `{name}`"):
                client.command(
                    f"CREATE DATABASE IF NOT EXISTS `{name}`" + (f" ON CLUSTER `{cluster}`" if cluster else "")
                )
            client.database = name

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        """A client that no other thread is using, since one client runs one query at a time."""
        from clickhouse_connect.driver.exceptions import ClickHouseError

        try:
            with self._guard:
                if self._closed:
                    raise UnavailableError("the store is closed")
                client = self._idle.pop() if self._idle else self._resources.enter_context(self._connect())
            try:
                yield client
            finally:
                self._idle.append(client)
        except (ClickHouseError, OSError) as error:
            raise self._explain(error) from error

    def _connect(self) -> "Client":
        import clickhouse_connect

        settings = self.settings
        session = _SESSION | (_CLUSTER_SESSION if settings.cluster else {})
        if settings.url is None:
            client = clickhouse_connect.get_client(
                interface="chdb", path=str(self._workspace / FOLDER), settings=session
            )
        else:
            # They would log each failure that is also raised, without its cause.
            for library in ("urllib3", "clickhouse_connect"):
                logging.getLogger(library).setLevel(logging.ERROR)
            client = clickhouse_connect.get_client(
                dsn=settings.url,
                secure=settings.url.startswith("https"),
                username=settings.user,
                password=settings.password.reveal(self._workspace) if settings.password else "",
                ca_cert=str(self._workspace / settings.ca_file) if settings.ca_file else None,
                autogenerate_session_id=False,
                settings=session,
            )
        client.database = settings.database
        return client

    def _explain(self, error: Exception) -> FlowcubeError:
        code = getattr(error, "code", None)
        where = f"ClickHouse at {self.settings.url}" if self.settings.url else "the embedded ClickHouse"
        if code in (_TIMEOUT, _OUT_OF_MEMORY):
            resource = "time" if code == _TIMEOUT else "memory"
            return LimitError(f"the query needs more {resource} than its limit; narrow the range or the devices")
        if code in _DENIED:
            return DeniedError(f"{where} refuses the user {self.settings.user}: {str(error)[:300]}")
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if self.settings.url and isinstance(cause, OSError):
            return UnavailableError(f"cannot reach {where}: {cause}")
        return UnavailableError(f"{where} failed: {str(error)[:600]}")


@contextmanager
def _exclusive(folder: Path, served: Callable[[], object]) -> Iterator[None]:
    """Hold an embedded store, which only one process can open. The kernel lets go if this one dies."""
    if "?" in str(folder.resolve()):
        # chDB would read the rest as options, and keep the data elsewhere.
        raise InputError(f"the embedded store cannot lie in {folder.resolve()}; rename the folder that has a ? in it")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + LOCK_PATIENCE
    with folder.with_suffix(".lock").open("a+") as lock:
        while True:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except (BlockingIOError, PermissionError):
                if time.monotonic() > deadline or served():
                    lock.seek(0)
                    raise ConflictError(
                        f"process {lock.read()} holds the embedded store in {folder}, and only one process can; "
                        "wait for it, run `flowcube serve` to share the store, or set store.url to a ClickHouse server"
                    ) from None
                time.sleep(0.05)
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        yield
