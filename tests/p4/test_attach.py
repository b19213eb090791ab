"""Our blocks inside a pipeline that someone else owns."""

import random

import numpy as np
import pytest
from finsy.proto import p4r

from flowcube_intents.conditions import Condition
from flowcube_p4.attachment import attach
from flowcube_p4.program import SOURCES
from flowcube_p4.status import status
from flowcube_p4.thrift import ThriftRegisters
from flowcube_sketches.errors import ConflictError
from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_shape import HardwareShape
from tests.p4.rig import tiny_job
from tests.p4.traffic import Expected, frame
from tests.p4.users_pipeline import ATTACHED, compiled, patch_panel, users_pipeline
from tests.support.bmv2 import THRIFT

FRAMES = [frame(src=f"10.0.0.{number**2 % 41}", ports=(number % 3, 53), size=number) for number in range(200)]
NOT_PORT_0 = [Condition(fields=("src_port",), values=("0",), negated=True)]


def test_attaching_reads_the_jobs_and_leaves_the_owner_primary(rig):
    job, theirs = tiny_job(ATTACHED, filter=NOT_PORT_0), users_pipeline(rig)
    assert [table.preamble.alias for table in theirs.p4info.tables] == ["patch_panel"]
    with rig.connected() as owner, rig.wire.switch.namespace.entered():
        owner.become_primary(1)
        with attach(ATTACHED, rig.reader) as attachment:
            assert "no block for talkers" in attachment.step([job], missed=False).problem
            for pushes in range(2):
                owner.push(theirs)
                owner.write(p4r.Update.INSERT, [patch_panel(theirs)])
                assert attachment.step([job], missed=pushes > 0).problem is None
                assert rig.wire.carry(FRAMES) == FRAMES
                attachment.drain([job])
                window, expected = rig.windows.pop(), Expected(job, FRAMES)
                assert (window.packets, window.gap) == (expected.packets, pushes > 0)
                assert window.sketch.cells.tolist() == expected.cells(rig.reader.seed)
            with pytest.raises(ConflictError, match="already reads"), attach(ATTACHED, rig.reader):
                pass

        assert status(rig.desired([job]), rig.workspace).state == "current"
        assert status(rig.desired([job, tiny_job(ATTACHED, "new")]), rig.workspace).state == "outdated"
        owner.check()
        assert len(owner.read([p4r.Entity(table_entry=p4r.TableEntry())])) == 1


def test_the_blocks_work_without_the_rest_of_flowcube(rig):
    draw = random.Random(5).random
    macs = [int(400 ** draw()).to_bytes(6) for _ in range(1500)]
    with rig.connected() as owner:
        owner.become_primary(1)
        owner.push(compiled("standalone.p4", SOURCES, rig.workspace))
    rig.wire.carry([bytes(6) + mac + b"\x88\xb5" + bytes(46) for mac in macs])

    sizes = {"stages": 3, "buckets": 16, "light_rows": 2, "light_width": 64, "cold_width": 8, "cold_bits": (2, 3)}
    model = HardwareSketch(HardwareShape(key_bytes=6, **sizes), "V6", seed=0x5EED)
    model.update(np.array(macs, "V6"))
    with rig.wire.switch.namespace.entered(), ThriftRegisters(THRIFT) as thrift:
        assert thrift.read_register("cells") == model.cells.tolist()
