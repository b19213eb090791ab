"""From intents to jobs."""

import json
import re

import jsonschema_rs
import pytest
import yaml

from flowcube_intents.conditions import IPV4_MAPPED
from flowcube_intents.expressions import format_expression, parse_expression
from flowcube_intents.fields import as_yaml
from flowcube_intents.jobs import Job
from flowcube_intents.measures import Kind
from flowcube_intents.starter import create_workspace, json_schema
from flowcube_intents.workspace import read_workspace
from tests.support.definitions import EXAMPLES, FILES, deployed, edited, problems


def test_the_examples_compile_cover_every_kind_and_fit_the_schemas():
    workspace = read_workspace(EXAMPLES)
    kinds = {compiled.intent.measure.kind for compiled in workspace.compile().intents.values()}
    assert kinds == set(Kind.__args__)
    for file, text in workspace.files.items():
        kind = file.split("/")[0].removesuffix("s").removesuffix(".yaml")
        for document in yaml.safe_load_all(text):
            jsonschema_rs.validate(json.loads(json_schema(kind)), document)
    assert not jsonschema_rs.is_valid(json.loads(json_schema("intent")), {"intent": "a", "measure": {"topp": 1}})


def test_definitions_and_jobs_survive_being_written_out():
    deployment = read_workspace(EXAMPLES).compile()
    files = {f"intents/{name}.yaml": as_yaml(each.intent.plain) for name, each in deployment.intents.items()}
    files |= {"inventory.yaml": as_yaml(deployment.inventory.plain)}
    files |= {"profiles/acme.yaml": as_yaml(deployment.profiles["acme"].plain)}
    assert deployed(files).manifest == deployment.manifest
    for job in deployment.jobs(deployment.inventory.devices):
        copy = Job.model_validate_json(job.model_dump_json())
        assert (copy, copy.hash) == (job, deployment.job_hashes(job.device)[job.intent])


@pytest.mark.parametrize(
    ("scope", "devices"),
    [
        ("{}", {"edge-1", "edge-2"}),
        ("{role: EDGE, site: [ams, lon]}", {"edge-1"}),
        ("{device: '*-2'}", {"edge-2"}),
        ("{site: nowhere}", set()),
    ],
)
def test_scope(scope, devices):
    assert deployed(a=f"scope: {scope}\nmeasure: {{total: bytes}}").intents["a"].devices == devices


def test_devices_that_no_profile_covers_are_listed():
    octets = deployed().intents["octets"]
    assert (octets.devices, octets.uncovered) == ({"core-1"}, ("core-2",))


def test_a_filter_becomes_conditions():
    text = "measure: {top: 1}\nfilter: {direction: inbound, port: [dns, 50-52], except: {protocol: tcp}}"
    assert [str(condition) for condition in deployed(a=text).intents["a"].model.filter] == [
        "dst_ip in 192.0.2.0/24",
        "protocol not in 6",
        "src_ip not in 192.0.2.0/24",
        "src_port or dst_port in 50-53",
    ]


def test_all_of_ipv6_leaves_out_ipv4_and_a_syn_may_carry_ecn():
    text = "measure: {top: 1}\nfilter: {src_ip: '::/0', tcp_flags: syn}"
    addresses, flags = deployed(a=text).intents["a"].model.filter
    assert addresses.ranges == ((0, IPV4_MAPPED - 1), (IPV4_MAPPED + 2**32, 2**128 - 1))
    assert {"2", "194"} <= set(flags.values)
    assert "18" not in flags.values


def sketch_of(text):
    return deployed(a=text).intents["a"].template_of("edge-1").sketch


def test_the_sketch_follows_measure_target_and_budget():
    top = "measure: {top: 10, by: packets}\n"
    assert sketch_of(top + "accuracy: {error: 1%}").memory > sketch_of(top + "accuracy: {error: 10%}").memory
    assert sketch_of(top + "budget: {memory: 100KiB}").memory == 100 * 1024
    assert sketch_of(top + "accuracy: {error: 10%}\nbudget: {reserve: 9MiB}").memory == 9 * 2**20
    assert sketch_of(top + "accuracy: {under_flood: true}").kind == "cold_elastic"
    assert sketch_of("measure: {top: 10, by: bytes}\naccuracy: {under_flood: true}").kind == "elastic"
    assert sketch_of("measure: {total: bytes}").kind == "none"


@pytest.mark.parametrize("measure", ["top: 10", "distinct: src_ip, per: dst_ip", "cardinality: src_ip"])
def test_every_remedy_for_a_budget_that_is_too_small_works(measure):
    intent = {"accuracy.error": "2%", "accuracy.for_flows_above": "0.02%", "budget.memory": "200KiB"}
    intent |= {"budget.memory": "4KiB"} if "cardinality" in measure else {}

    def text(fields):
        error, share, memory = fields.values()
        accuracy = f"accuracy: {{error: {error}, for_flows_above: {share}}}"
        return f"measure: {{{measure}}}\n{accuracy}\nbudget: {{memory: {memory}}}"

    (problem,) = problems(a=text(intent))
    remedies = re.findall(r"set ([\w.]+) to ([\w.%]+)", problem)
    assert problem.startswith("intents/a.yaml:3: accuracy: ")
    assert len(remedies) >= 2
    for field, value in remedies:
        assert sketch_of(text(intent | {field: value})).memory > 0


def test_a_switch_refuses_what_it_cannot_do_or_hold():
    def on_switch(memory):
        return edited(("site: ams}", f"site: ams, p4: {{address: 'localhost:9559', memory: {memory}}}}}"))

    assert "(on edge-1)" in problems(on_switch("16MiB"), a="measure: {entropy: src_ip}")[0]
    assert "lower the budget of talkers" in problems(on_switch("10KiB"))[0]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("file('/etc/hostname')", "file is not a function"),
        ("talkers; DROP TABLE reports", "found ';'"),
        ("(SELECT 1)", "found '1'"),
        ("talkers +", "found the end"),
        ("1 + 2", "reads no intent"),
        ("talkers-talkers", "a minus needs spaces"),
        ("talkers + packets", "mixes different units"),
        ("talkers / octets", "has windows of 30s"),
        ("derived + 1", "depends on itself"),
        ("(" * 40 + "talkers" + ")" * 40, "nested more than"),
        ("+".join(["talkers"] * 1000), "more than 100 parts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_expression_is_refused(formula, words):
    (problem,) = problems(FILES, packets="measure: {total: packets}", derived=f'measure: {{derive: "{formula}"}}')
    assert words in problem


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("((a)+(b*c))", "a + b * c"),
        ("a - (b - c)", "a - (b - c)"),
        ("a/(b*1e3)", "a / (b * 1000)"),
        ("max(-a,rate(5-tuples))*-(a+1)", "max(- a, rate(5-tuples)) * - (a + 1)"),
    ],
)
def test_an_expression_has_one_spelling(typed, canonical):
    assert format_expression(parse_expression(typed)) == canonical
    assert parse_expression(canonical) == parse_expression(typed)


def test_the_ddos_preset_compiles_for_every_source_of_traffic(tmp_path):
    create_workspace(tmp_path, "ddos")
    (tmp_path / "inventory.yaml").write_text(
        "devices:\n  files: {}\n  host: {capture: {interfaces: eth0}}\n  kernel: {xdp: {interfaces: eth0}}\n"
        "  router: {export: {address: 192.0.2.1}}\n  switch: {p4: {address: '127.0.0.1:9559'}}\n"
    )
    intents = read_workspace(tmp_path).compile().intents
    assert set(intents["ddos-victims-fan-in"].devices) == {"files", "host", "router"}
    assert len(intents["ddos-victims"].devices) == 5


def test_the_scope_that_a_switch_asks_for_works():
    files, measure = (
        {"inventory.yaml": "devices: {a: {}, b: {p4: {address: 'localhost:1'}}}"},
        "measure: {entropy: vlan}",
    )
    (problem,) = problems(files, spread=measure)
    scope = re.search("`(.+)`", problem)[1]
    assert set(deployed(files, spread=f"{measure}\n{scope}").intents["spread"].devices) == {"a"}
