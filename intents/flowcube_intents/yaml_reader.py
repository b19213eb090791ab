"""YAML text to plain data that remembers its lines.

Every scalar stays text, and the model that it is validated against decides its type. So the version 4.10 is not the
number 4.1, and the country NO is not false.
"""

from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 32
MAX_ALIASED_VALUES = 2_000_000
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


@dataclass(frozen=True, order=True)
class Problem:
    """Something wrong at a place in a file."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Mapping(dict[str, Any]):
    """`lines` gives each key's line."""

    __slots__ = ("lines",)
    lines: dict[str, int]


class Sequence(list[Any]):
    """`lines` gives each item's line."""

    __slots__ = ("lines",)
    lines: list[int]


class _UnreadableError(Exception):
    """Reading cannot go on. Holds the line and the cause."""


class _Reader:
    def __init__(self, text: str, file: str, problems: list[Problem]) -> None:
        self.next_event: Any = yaml.CBaseLoader(text).get_event
        self.file, self.problems = file, problems
        self.anchors: dict[str, tuple[object, int]] = {}
        self.values = self.aliased = 0

    def value(self, event: Any, depth: int) -> object:
        kind, before = type(event), self.values
        if kind is yaml.AliasEvent:
            return self.alias(event)
        self.values += 1
        if event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            raise _UnreadableError(event.start_mark.line, "tags are not supported; quote a value that starts with '!'")
        if kind is yaml.ScalarEvent:
            self.values += len(event.value) >> 6  # a long text, aliased, costs like many values
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif depth >= MAX_DEPTH:
            raise _UnreadableError(event.start_mark.line, f"nested more than {MAX_DEPTH} levels deep")
        else:
            value = self.mapping(depth + 1) if kind is yaml.MappingStartEvent else self.sequence(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def alias(self, event: Any) -> object:
        if event.anchor not in self.anchors:
            raise _UnreadableError(
                event.start_mark.line, "an alias without a finished anchor above it; quote a value that starts with '*'"
            )
        value, size = self.anchors[event.anchor]
        self.values += size
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            raise _UnreadableError(
                event.start_mark.line, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values; use fewer"
            )
        return value

    def sequence(self, depth: int) -> Sequence:
        items = Sequence()
        items.lines = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> Mapping:
        entries = Mapping()
        lines: dict[str, int] = {}
        entries.lines = lines
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            key = event.value if type(event) is yaml.ScalarEvent and not event.anchor else self.value(event, depth)
            if not isinstance(key, str):
                raise _UnreadableError(line - 1, "a key must be plain text; look for a doubled bracket or brace")
            value = self.value(self.next_event(), depth)
            if key in lines:
                self.problems.append(Problem(self.file, line, f"{key} is already set on line {lines[key]}; keep one"))
            else:
                entries[key], lines[key] = value, line
        if "<<" in entries:
            _merge(entries)
        return entries


def _merge(entries: Mapping) -> None:
    """YAML's `<<: *defaults`: keys that the mapping sets itself win."""
    bases = entries.pop("<<")
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, Mapping):
            raise _UnreadableError(entries.lines["<<"] - 1, "<< merges only mappings; write <<: *anchor")
        for key in base:
            if key not in entries:
                entries[key], entries.lines[key] = base[key], base.lines[key]


def _explain(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """The line (from 0) and cause of a syntax error. It quotes nothing, since the line may hold a secret."""
    line = error.problem_mark.line if error.problem_mark else 0
    lines = text.split("\n")
    if line < len(lines) and "\t" in lines[line][: len(lines[line]) - len(lines[line].lstrip())]:
        return line, "a tab is used to indent; YAML needs spaces"
    if line < len(lines) and lines[line].startswith("```"):
        return line, "a Markdown code fence; delete the lines of backticks"
    began = f" {error.context} from line {error.context_mark.line + 1}" if error.context and error.context_mark else ""
    advice = "check indentation and brackets, and quote a value that holds ': ' or starts with a sign such as * or ::"
    return min(line, len(text.rstrip().split("\n")) - 1), f"not valid YAML: {error.problem}{began}; {advice}"


def read_documents(text: str, file: str, problems: list[Problem]) -> list[tuple[int, object]]:
    """Each document that is not empty, with its first line. What is wrong is added to `problems`."""
    documents = []
    try:
        # Text that is copied from a web page or a chat has no-break spaces.
        reader = _Reader(text := text.replace("\xa0", " "), file, problems)
        while type(event := reader.next_event()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                root = reader.next_event()
                if (value := reader.value(root, 0)) is not None:
                    documents.append((root.start_mark.line + 1, value))
        return documents
    except _UnreadableError as error:
        line, cause = error.args
    except yaml.MarkedYAMLError as error:
        line, cause = _explain(error, text)
    except yaml.reader.ReaderError as error:
        line, cause = text.encode()[: error.position].count(b"\n"), "a control character; delete it"
    except UnicodeEncodeError as error:
        line, cause = text[: error.start].count("\n"), "half of a surrogate pair; delete it"
    problems.append(Problem(file, line + 1, cause))
    return documents
