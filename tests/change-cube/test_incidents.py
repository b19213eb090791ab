"""The incidents, played through the real pipeline. The benchmark runs them with twenty more seeds."""

import pytest

from flowcube.simulation import incidents, trials
from flowcube.simulation.network import KIBIBYTE_PROFILE
from flowcube.simulation.noise import EVENTS
from flowcube_collector import stored
from flowcube_collector.times import moment
from flowcube_cube import trust
from flowcube_cube.alerts import find_alerts
from flowcube_cube.flags import flagged_rules
from flowcube_cube.recompute import recompute
from flowcube_cube.topology import derive, link_name
from flowcube_cube.why import Question

TICK = incidents.TICK


@pytest.fixture
def installation(tmp_path):
    with trials.fresh_installation(tmp_path) as opened:
        yield opened


@pytest.fixture(params=[1, 2])
def seed(request):
    return request.param


def diagnosed(scenario, incident):
    outcome = trials.judge(scenario, incident)
    assert outcome.right, outcome.explanation
    cube, _ = trials.asker(incident)
    assert cube.slice("class!=additive").count() > EVENTS
    assert cube.slice(device=incident.devices, property="config_revision", start=moment(incident.time + 1)).count()
    return outcome.explanation


def test_links_vanish_after_an_upgrade(installation, seed):
    incident = incidents.vanishing_links(installation, seed)
    diagnosed(incidents.vanishing_links, incident)
    cube, ask = trials.asker(incident)
    theirs = {
        link_name(*(f"{name}:{port}" for name, port in ends))
        for ends in incident.simulation.network.links
        if ends[0][0] in incident.devices
    }
    upgrades = cube.slice(property="os_version", after=incidents.FAULTY_RELEASE)
    assert {change.entity for change in upgrades.trace_down().slice(kind="link").fetch()} == theirs
    assert cube.slice(kind="link", entity=min(theirs)).trace_up().slice(kind="device").fetch()[0] in upgrades.fetch()
    fleet = installation.watcher.fleet()
    assert {link.name for link in derive(cube, fleet.links) if link.state == "one_sided"} == theirs
    assert {link.state for link in derive(cube.slice(end=moment(incidents.START + TICK)), fleet.links)} == {"up"}
    flap = next(change for change in cube.slice(kind="link", after="gone").fetch() if change.entity not in theirs)
    assert ask(Question(id=flap.id)).verdict == "the network"


def test_vendor_and_os_outrank_the_site_by_the_fifth_failure(installation):
    incident = incidents.slow_rollout(installation, 1)
    explanation = diagnosed(incidents.slow_rollout, incident)
    assert explanation.devices == sorted(incident.devices)
    assert explanation.traits[0].attributes == {"vendor": "acme", "os_version": incidents.FAULTY_RELEASE}
    assert any("site" in trait.attributes for trait in explanation.traits[1:])


def test_a_rule_is_flagged_before_it_misses_a_spike(installation, seed):
    incident = incidents.averaged_cpu(installation, seed)
    diagnosed(incidents.averaged_cpu, incident)
    flagged = flagged_rules(installation.watcher.catch_up(), installation.watcher.fleet(), moment(incident.end))
    assert [(each.rule, each.device) for each in flagged] == [("busy", *incident.devices)]
    incident.simulation.run(incident.end + 3 * TICK)
    assert find_alerts(installation.store) == [], "the spike is indeed missed"


def test_a_changed_unit_is_caught_in_two_polls_and_history_is_repaired(installation, seed):
    incident = incidents.kibibytes(installation, seed)
    simulation, (cube, ask) = incident.simulation, trials.asker(incident)
    simulation.run(incident.time + 2 * TICK)
    (failure,) = cube.slice(kind="check").fetch()
    assert (failure.intent, failure.after[-13:]) == ("octets", "bytes and KiB")
    diagnosed(incidents.kibibytes, incident)
    assert incident.is_cause(ask(Question(intent="octets", time=failure.time)).causes[0].chain[0])

    simulation.network.profiles["acme-5"] = KIBIBYTE_PROFILE
    simulation.apply("Acme 5 counts KiB")
    simulation.run(incident.end + 4 * TICK)
    fleet, span = installation.watcher.fleet(), (moment(incidents.START), moment(simulation.now))
    (interval,) = trust.intervals(cube, fleet.series("octets"), *span)
    assert (interval.status, interval.start, interval.change) == ("suspect", failure.time, failure)
    assert interval.end <= moment(incident.end + TICK)

    def errors():
        truth = {report.window: report.bytes for report in stored.reports(cube.store, "traffic")}
        polls = {report.window: report.payload.readings[0].value for report in stored.reports(cube.store, "octets")}
        return [abs(value / truth[window] - 1) for window, value in polls.items() if value is not None]

    assert max(errors()) > 0.99
    assert recompute(cube, fleet, fleet.series("octets"), *span, span[1], "netops", "").altered >= 2
    assert max(errors()) < 0.001
    assert trust.intervals(cube, fleet.series("octets"), *span) == []
    assert recompute(cube, fleet, fleet.series("octets"), *span, span[1], "netops", "").altered == 0


def test_a_memory_cut_is_blamed_on_the_edit(installation, seed):
    explanation = diagnosed(incidents.memory_cut, incidents.memory_cut(installation, seed))
    assert explanation.causes[0].chain[0].property.startswith("budget.")
    assert "would restore it" in explanation.symptom


def test_more_flows_are_blamed_on_the_traffic(installation, seed):
    explanation = diagnosed(incidents.more_flows, incidents.more_flows(installation, seed))
    assert [cause.side for cause in explanation.causes] == ["the network"]


def test_a_harmless_edit_annotates_a_flood_and_takes_no_blame(installation, seed):
    incident = incidents.flood(installation, seed)
    explanation = diagnosed(incidents.flood, incident)
    (alert,) = find_alerts(installation.store)
    assert (alert.rule, alert.key, alert.resolved) == ("crowded", {"dst_ip": "192.0.2.10"}, None)
    assert alert.lower <= alert.value <= alert.upper
    assert incident.changesets[0] in [mark.change.changeset for mark in alert.related]
    assert incident.changesets[0] in [each.change.changeset for each in explanation.dismissed]


def test_a_widened_window_takes_the_blame_and_silences_nothing(installation, seed):
    incident = incidents.widened_window(installation, seed)
    explanation = diagnosed(incidents.widened_window, incident)
    assert explanation.causes[0].chain[0].property == "measure.every"
    assert len(find_alerts(installation.store, state="firing")) == 1
    cube, series = installation.watcher.catch_up(), installation.watcher.fleet().series("fan-in")
    (interval,) = trust.intervals(cube, series, moment(incidents.START), moment(incident.end))
    assert (interval.status, interval.end) == ("not_comparable", moment(incident.time))


def test_a_run_without_a_fault_blames_nothing(installation, seed):
    assert trials.false_blame(incidents.no_fault(installation, seed)) == []
