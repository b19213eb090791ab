"""Diagnosing simulated incidents

These are simulations, written by the authors of the detectors: they show that the mechanisms work together, and not
how often they are right on a real network. Each incident runs with 20 seeds through the real poller, runner, collector
and watcher, among 200 unrelated changes. A run counts if the incident was noticed, the verdict is right and the true
cause ranks first. The two guesses take the latest change before the symptom, or the latest on its device, and are right
if that is the true cause; they can never answer "the traffic".
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Table
from flowcube.simulation import incidents, trials

SEEDS = range(201, 221)
"""The tests, and the tuning of the detectors, used others."""


def _trial(scenario: incidents.Scenario, seed: int) -> tuple[bool, bool, bool]:
    with tempfile.TemporaryDirectory() as folder, trials.fresh_installation(Path(folder)) as installation:
        incident = scenario(installation, seed)
        if scenario is incidents.no_fault:
            return not trials.false_blame(incident), False, False
        outcome = trials.judge(scenario, incident)
        return outcome.right, outcome.latest_right, outcome.latest_on_device_right


def run() -> Iterator[Table]:
    scenarios = [*trials.SYMPTOMS, incidents.no_fault]
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        pending = {scenario: [pool.submit(_trial, scenario, seed) for seed in SEEDS] for scenario in scenarios}
        scores = {
            s: [sum(column) for column in zip(*(run.result() for run in pending[s]), strict=True)] for s in scenarios
        }
    blameless = scores.pop(incidents.no_fault)[0]
    rows = [
        {"incident": (scenario.__doc__ or "").splitlines()[0], "flowcube": ours, "target": 19}
        | {"latest change": latest, "latest change on that device": on_device}
        for scenario, (ours, latest, on_device) in scores.items()
    ]
    yield Table(f"Right answers in {len(SEEDS)} runs.", rows)
    yield Table("Runs with no fault.", [{"runs": len(SEEDS), "blamed nothing": blameless, "target": len(SEEDS)}])
