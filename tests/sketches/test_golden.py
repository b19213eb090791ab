"""Saved bytes pin the format, the hashes and every update rule, on any processor.

After a deliberate change, delete the file in golden/: the test writes it anew, and fails once to say so.
"""

import gzip
from pathlib import Path

import pytest

from tests.support.sketch_kinds import ALL, FIVE_TUPLE, filled

CASES = [(kind, "u4") for kind in ALL] + [(kind, FIVE_TUPLE) for kind in ("elastic", "cold-top-k", "distinct")]


@pytest.mark.parametrize(("kind", "dtype"), CASES, ids=lambda case: case if isinstance(case, str) else "5-tuple")
def test_bytes_are_as_saved(kind, dtype):
    sketch = filled(kind, dtype)
    path = Path(__file__).with_name("golden") / f"{kind}-{sketch.key_dtype.itemsize}.gz"
    if not path.exists():
        path.write_bytes(gzip.compress(sketch.to_bytes(), mtime=0))
        pytest.fail(f"wrote {path.name}")
    saved = gzip.decompress(path.read_bytes())
    assert sketch.to_bytes() == saved
    assert type(sketch).from_bytes(saved).to_bytes() == saved
