from datetime import UTC, datetime

import pytest

from flowcube.times import parse_time
from flowcube_sketches.errors import InputError


@pytest.mark.parametrize(
    "text",
    ["2025-03-01T12:00Z", " 2025-03-01 12:00:00 UTC", "2025-03-01t13:00+01:00", "2025-03-01 12:00", "1740830400"],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == datetime(2025, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("text", ["90m", "1h30m", "-90m", "now-90m", "90 minutes ago", "1.5h"])
def test_how_long_ago(text):
    earliest, found, latest = parse_time("now"), parse_time(text), parse_time("now")
    assert earliest.timestamp() <= found.timestamp() + 5400.001 <= latest.timestamp() + 0.002


@pytest.mark.parametrize("text", ["", "yesterday", "01/02/2025", "12:00", "1740830400000", "99999y", "3M"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="cannot read the time"):
        parse_time(text)
