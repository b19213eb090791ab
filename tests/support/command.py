"""Run the installed `flowcube` command as a user would."""

import json
import subprocess
import sys
from pathlib import Path

FLOWCUBE = str(Path(sys.executable).with_name("flowcube"))


def flowcube(*arguments, expect=0, **options):
    done = subprocess.run([FLOWCUBE, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def flowcube_json(*arguments, **options):
    return json.loads(flowcube(*arguments, "--format", "json", **options).stdout)
