"""One run of the harness: `python -m tests.faults.run FOLDER --faults 500 --seed 1`."""

import argparse
import json
import logging
import time
from collections import Counter
from pathlib import Path
from random import Random

from tests.faults import schedule, tables
from tests.faults.answers import check_answers
from tests.faults.deployment import BACKLOG, deployed
from tests.faults.recovery import await_recovery, stop_cleanly

log = logging.getLogger(__name__)


def run(folder, count, seed):
    """Raises `AssertionError` for the first broken promise. Otherwise says what was injected and what was checked."""
    drawn = schedule.draw(count, seed)
    with deployed(folder, seed) as deployment:
        log.info("the deployment is up")
        deployment.mail.send_late(Random(seed), BACKLOG)
        schedule.inject(deployment, drawn)
        log.info("the faults are over")
        end = await_recovery(deployment)
        log.info("every process has recovered")
        seconds = {name: check_answers(device, deployment.began, end) for name, device in deployment.devices.items()}
        reports = tables.check_reports(deployment, end)
        rollups = tables.check_rollups(deployment, reports, end)
        dead_letters = tables.check_dead_letters(deployment)
        tables.check_changes(deployment)
        stop_cleanly(deployment)
    return {
        "faults": Counter(fault.kind.name for fault in drawn),
        "seconds": seconds,
        "reports": len(reports),
        "rollups": rollups,
        "dead letters": dead_letters,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the logs and the data")
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tests.faults").setLevel(logging.INFO)
    log.setLevel(logging.INFO)
    options.folder.mkdir(parents=True)
    print(json.dumps(run(options.folder.resolve(), options.faults, options.seed), indent=2))


if __name__ == "__main__":
    main()
