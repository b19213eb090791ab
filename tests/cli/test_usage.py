import re

import pytest
import typer

from flowcube.main import app
from tests.support.command import flowcube


def test_help_lists_every_command_once():
    listed = re.findall(r"^  ([a-z]\w+)  ", flowcube("-h").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def test_version():
    assert re.fullmatch(r"flowcube \d+\.\d+\.\d+\n", flowcube("--version").stdout)


def test_a_mistyped_option_is_not_taken_for_a_plan_with_changes():
    done = flowcube("plan", "--detailed-exitcode", "--onyl", "edge-1", expect=1)
    assert done.stderr.startswith("error: No such option: --onyl")
    assert "flowcube plan --help" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "-C", "site"], "flowcube -C DIR COMMAND"),
        (["init", __file__], f"error: {__file__}/intents: Not a directory"),
        (["show", "x" * 1000], "error: intent: "),
        (["revert", 2**40], "error: revert: "),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    assert message in flowcube(*arguments, expect=1).stderr
