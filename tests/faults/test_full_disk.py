import os

import pytest

from flowcube_collector import stored
from flowcube_collector.settings import StoreSettings
from flowcube_collector.store import Store
from flowcube_sketches.errors import UnavailableError
from tests.faults.host import small_disk
from tests.support.reports import START, put, report


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to mount a small disk")
def test_the_embedded_store_refuses_inserts_well_before_its_disk_is_full(tmp_path):
    first, second = report(), report(window=START + 10)
    with small_disk(tmp_path / "disk", "272m") as disk, Store(StoreSettings(), disk) as store:
        put(store, [first])
        (disk / "ballast").write_bytes(bytes(16 << 20))
        with pytest.raises(UnavailableError, match=r"(?i)space"):
            put(store, [second])
        (disk / "ballast").unlink()
        put(store, [second])
        assert stored.reports(store, first.intent) == [first, second]
