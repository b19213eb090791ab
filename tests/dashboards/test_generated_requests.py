"""Schemathesis sends each route requests that fit its schema and requests that do not."""

from urllib.parse import urlencode

import httpx
import pytest
import schemathesis
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from flowcube_dashboards.app import create_app

SCHEMA = schemathesis.openapi.from_dict(create_app().openapi())
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]


@pytest.fixture(scope="module")
def intents(demo):
    return [intent["intent"] for intent in httpx.get(f"{demo.url}/api/intents").json()["intents"]]


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
@settings(max_examples=25)
@given(data=st.data())
def test_no_request_is_a_server_error(demo, intents, operation, data):
    case = data.draw(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
    # The HTTP server hangs up on an address of more than 64 KiB, before any route sees it.
    assume(len(urlencode(case.query or {}, doseq=True)) < 30_000)
    # A random name is refused at once. A real one lets the other parameters reach the queries.
    for values in (case.query, case.body):
        if isinstance(values, dict) and "intent" in values:
            values["intent"] = data.draw(st.sampled_from([*intents, values["intent"]]))
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    case.call_and_validate(base_url=demo.url, headers=demo.admin, checks=checks, timeout=120)
