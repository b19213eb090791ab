"""Changesets: applying, refusing, reverting, and reading the past."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from flowcube_cube import applying, state
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations import intents, plans
from flowcube_sketches.errors import ConflictError, InputError, NotFoundError, UnavailableError
from tests.support.definitions import FILES, TALKERS, deployed, edited, write_files

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
FILE = "intents/talkers.yaml"


@pytest.fixture
def installation(tmp_path):
    with Installation(write_files(tmp_path, FILES)) as installation:
        apply(installation)
        yield installation


def apply(installation, text=None, **request):
    edits = [{"file": FILE, "text": text}] if text else []
    return plans.apply.run(installation, plans.ApplyRequest.model_validate({"edits": edits} | request))


def plan(installation, **request):
    return plans.plan.run(installation, plans.PlanRequest.model_validate(request))


def test_a_changeset_records_actor_reason_and_commit_and_waits_in_the_outbox(installation):
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
        return subprocess.check_output(command, cwd=installation.directory, text=True).strip()

    git("init", "-q")
    write_files(installation.directory, edited(("netops", "noc")))
    git("add", "intents", "profiles", "inventory.yaml")
    git("commit", "-qm", "Hand over")
    apply(installation, actor="night shift", reason="handover")
    apply(installation, TALKERS)
    installation.state.acknowledge(1)
    clean, dirty = state.AppliedState(installation.private / "state.sqlite").outbox()
    assert (clean.id, clean.actor, clean.reason) == (2, "night shift", "handover")
    assert (clean.git_commit, dirty.git_commit) == (git("rev-parse", "HEAD"), clean.git_commit + "-dirty")
    assert apply(installation).changeset is None


def test_a_failure_midway_leaves_files_and_state_as_they_were(installation):
    installation.state._rows("INSERT INTO outbox VALUES (2)")  # the transaction's last write will fail
    with pytest.raises(UnavailableError):
        apply(installation, TALKERS.replace("30d", "60d"))
    assert (installation.state.head(), installation.state.retentions()["talkers"]) == (1, 30 * 86400)
    assert (installation.directory / FILE).read_text() == TALKERS


def test_a_wrong_edit_changes_nothing(installation):
    with pytest.raises(InputError, match=f"{FILE}:8: "):
        apply(installation, TALKERS.replace("30d", "30"))
    assert (installation.state.head(), (installation.directory / FILE).read_text()) == (1, TALKERS)


@pytest.mark.parametrize("file", ["flowcube.yaml", "intents/../flowcube.yaml", "/intents/a.yaml", "intents/a.sh"])
def test_only_intent_files_can_be_edited(file):
    with pytest.raises(ValueError, match="pattern"):
        plans.FileEdit(file=file, text="")


@pytest.mark.parametrize("file", [f"{FILE}/inside.yaml", f"intents/{'é' * 150}.yaml"], ids=["in a file", "long"])
def test_a_file_that_cannot_be_saved_undoes_the_other_edits(installation, file):
    with pytest.raises(InputError, match="cannot save"):
        apply(installation, edits=[{"file": FILE, "text": TALKERS + "header: inner"}, {"file": file, "text": ""}])
    assert (installation.state.head(), (installation.directory / FILE).read_text()) == (1, TALKERS)


def test_a_new_file_overwrites_none(installation):
    with pytest.raises(ConflictError, match="already exists"):
        apply(installation, edits=[{"file": FILE, "text": "", "new": True}])


def test_a_stale_plan_is_refused(installation):
    write_files(installation.directory, edited(("netops", "noc")))
    seen = plan(installation)
    write_files(installation.directory, edited(("netops", "security")))
    with pytest.raises(ConflictError, match="stale"):
        apply(installation, fingerprint=seen.fingerprint)
    apply(installation)
    with pytest.raises(ConflictError, match="stale"):
        applying.apply(installation.state, deployed(), actor="", reason="", now=NOON, planned=seen)


def test_concurrent_callers_take_turns(installation):
    def add(number):
        with Installation(installation.directory) as own:
            edit = {"file": f"intents/{number}.yaml", "text": f"intent: total-{number}\nmeasure: {{total: bytes}}"}
            return apply(own, edits=[edit]).changeset

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(8))) == list(range(2, 10))
    assert len(installation.state.current().intents) == 10


def test_deleting_data_needs_consent_even_after_the_intent_was_removed(installation):
    shorter = TALKERS.replace("30d", "1d")
    with pytest.raises(ConflictError, match="allow_deletion"):
        apply(installation, shorter)
    apply(installation, edits=[{"file": FILE, "text": None}])
    with pytest.raises(ConflictError, match="allow_deletion"):
        apply(installation, shorter)
    assert apply(installation, shorter, allow_deletion=True).changeset == 3


def test_a_revert_is_a_new_changeset_that_restores_jobs_and_files(installation):
    jobs = installation.state.current().job_hashes("edge-1")
    apply(installation, TALKERS.replace("10s", "1m"))
    assert apply(installation, revert=2).changeset == 3
    assert installation.state.changeset(3).reverts == 2
    assert installation.state.current().job_hashes("edge-1") == jobs
    assert (installation.directory / FILE).read_text() == TALKERS
    assert not plan(installation).changes
    assert apply(installation, revert=2).changeset is None


def test_a_revert_keeps_later_edits_and_refuses_to_overwrite_one(installation):
    apply(installation, TALKERS.replace("10s", "1m"))
    apply(installation, TALKERS.replace("10s", "1m").replace("netops", "noc"))
    apply(installation, revert=2)
    intent = installation.state.current().intents["talkers"].intent
    assert (intent.measure.every, intent.owner) == (10, "noc")
    assert not plan(installation).changes
    apply(installation, TALKERS.replace("netops", "security"))
    with pytest.raises(ConflictError, match=r"talkers\.owner has changed again"):
        apply(installation, revert=3)
    with pytest.raises(NotFoundError, match="the latest is 5"):
        apply(installation, revert=9)


def test_reverting_the_first_changeset_and_then_its_revert_loses_no_file(installation):
    assert all("will differ" not in note for note in apply(installation, revert=1).plan.warnings)
    assert (installation.directory / f"{FILE}.removed").read_text() == TALKERS
    apply(installation, revert=2)
    assert {file: (installation.directory / file).read_text() for file in FILES} == FILES


def test_a_revert_leaves_a_file_that_is_being_edited_and_says_so(installation):
    apply(installation, TALKERS.replace("10s", "1m"))
    write_files(installation.directory, {FILE: TALKERS.replace("10s", "5m")})
    assert "will differ from what is applied" in apply(installation, revert=2).plan.warnings[-1]
    assert "5m" in (installation.directory / FILE).read_text()


def test_a_definition_can_be_read_as_of_a_time(tmp_path):
    with Installation(write_files(tmp_path, FILES)) as installation:
        for hour, files in enumerate([FILES, edited(("10s", "1m")), {"inventory.yaml": ""}]):
            applying.apply(installation.state, deployed(files), actor="", reason="", now=NOON + timedelta(hours=hour))

        def at(minutes):
            request = intents.IntentRequest(intent="talkers", at=NOON + timedelta(minutes=minutes))
            return intents.layers.run(installation, request)

        assert [at(minutes).intent.fields["measure.every"] for minutes in (0, 59, 60)] == ["10s", "10s", "1m"]
        assert at(0).groups[0].devices == ("edge-1", "edge-2")
        for minutes in (-1, 120):
            with pytest.raises(NotFoundError):
                at(minutes)
