"""Unix seconds as UTC times."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime.fromtimestamp(0, UTC)


def moment(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=seconds)
