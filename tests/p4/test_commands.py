"""The `flowcube p4` commands, as users run them."""

import os

import pytest
from finsy.proto import p4r

from flowcube_p4.build import COMPILER
from tests.p4.traffic import frame
from tests.p4.users_pipeline import compiled, patch_panel
from tests.p4.workspace import new_workspace
from tests.support.bmv2 import THRIFT
from tests.support.command import flowcube, flowcube_json


@pytest.fixture
def workspace(tmp_path):
    return new_workspace(tmp_path / "net", {"s1": {"address": f"unix:{tmp_path}/nothing"}})


def test_without_a_compiler_or_a_switch_the_commands_say_so(workspace, tmp_path):
    done = flowcube("-C", workspace, "p4", "build", expect=1, env=os.environ | {"PATH": str(tmp_path)})
    assert "s1: no P4 compiler: neither p4c-bm2-ss nor docker" in done.stderr
    for command in "status", "deploy":
        assert "s1: cannot reach unix:" in flowcube("-C", workspace, "p4", command, expect=1).stderr
    assert "did you mean s1?" in flowcube("-C", workspace, "p4", "status", "s11", expect=1).stderr


def test_without_a_compiler_on_path_the_official_image_is_run(workspace, tmp_path):
    """A script stands in for docker, and only notes how it was called."""
    docker = tmp_path / "docker"
    docker.write_text('#!/bin/sh\necho "$@" > called\n: > switch.p4info.txtpb\n')
    docker.chmod(0o755)
    out = tmp_path / "out"
    flowcube("-C", workspace, "p4", "build", "--out", out, env=os.environ | {"PATH": str(tmp_path)})
    called = (out / "s1" / "called").read_text()
    assert f"--entrypoint={COMPILER} p4lang/p4c:1.2.5.16 --p4runtime-files" in called
    assert "--network=none" in called


def test_attach_stores_the_windows_of_the_example_pipeline(rig, tmp_path):
    workspace = new_workspace(tmp_path / "net", {"s1": {"address": THRIFT, "attach": True}})
    (built,) = flowcube_json("-C", workspace, "p4", "build", "--out", tmp_path / "build")["switches"]
    assert (built["state"], built["jobs"], built["stages"]) == ("generated", 1, 8)
    assert 60_000 < built["register_memory"] <= 64 * 1024

    with rig.connected() as owner, rig.wire.switch.namespace.entered():
        assert "no block for talkers" in flowcube("-C", workspace, "p4", "attach", expect=1).stderr
        owner.become_primary(1)
        owner.push(theirs := compiled("attach.p4", tmp_path / "build" / "s1", tmp_path))
        owner.write(p4r.Update.INSERT, [patch_panel(theirs)])
        flowcube("-C", workspace, "p4", "attach", "--for", "0s")
        rig.wire.carry([frame(size=100)] * 30)
        (read,) = flowcube_json("-C", workspace, "p4", "attach", "--for", "0s")["switches"]
        owner.check()
    assert (read["state"], read["running"]) == ("read", built["program"])
    answer = flowcube_json("-C", workspace, "query", "talkers")
    assert (answer["totals"]["packets"], answer["flows"][0]["lower"]) == (30, 30 * 140)
