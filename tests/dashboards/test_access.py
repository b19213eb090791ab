"""Who may do what, against real servers."""

import asyncio
import ssl
import stat

import httpx
import pytest

from flowcube_dashboards.access import Access
from flowcube_dashboards.app import create_app
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.statuses import MAX_BODY_BYTES
from tests.support.certificates import self_signed
from tests.support.command import flowcube, flowcube_json
from tests.support.server import bearer, serve

READ = "/api/traffic/stored"
POSTS = [path for path, methods in create_app().openapi()["paths"].items() if "post" in methods]


def served(tmp_path_factory, settings):
    workspace = tmp_path_factory.mktemp("workspace")
    flowcube("init", workspace)
    self_signed(workspace)
    (workspace / "flowcube.yaml").write_text(settings)
    trust = ssl.create_default_context(cafile=workspace / "server.crt")
    with (
        serve(workspace, "--no-agent") as server,
        httpx.Client(base_url=server.url, verify=trust, timeout=60) as client,
    ):
        client.workspace = workspace
        yield client


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    yield from served(tmp_path_factory, "")


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    yield from served(
        tmp_path_factory,
        """
        server:
          names: flows.example.org
          tls: {cert_file: server.crt, key_file: server.key}
          proxy: {addresses: 127.0.0.2, admins: root}
        """,
    )


def test_it_listens_on_loopback_where_reading_needs_no_token(local):
    assert local.base_url.host == "127.0.0.1"
    for path in (READ, "/healthz", "/metrics", "/openapi.json"):
        assert local.get(path).status_code == 200


@pytest.mark.parametrize("path", POSTS)
def test_nothing_is_posted_without_a_token_that_allows_it(local, path):
    assert local.post(path, json={}).status_code == 401
    assert local.post(path, json={}, headers={"Authorization": "Bearer wrong"}).status_code in (401, 403)
    assert local.post(path, json={}, headers=bearer(local.workspace, "reader")).status_code == 403


def test_an_agent_sends_reports_but_does_not_apply(local):
    agent = bearer(local.workspace, "agent")
    receipt = local.post("/api/reports", json={"reports": ["aGk="]}, headers=agent)
    assert receipt.json() == {"stored": 0, "set_aside": 1}
    assert local.post("/api/apply", json={}, headers=agent).status_code == 403


def test_no_secret_is_open_to_others(local):
    private = local.workspace / ".flowcube"
    token = flowcube("-C", local.workspace, "token").stdout.strip()
    assert bearer(local.workspace) == {"Authorization": f"Bearer {token}"}
    assert token not in (local.workspace / "serve.log").read_text()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert stat.S_IMODE((private / "admin.token").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8470", "Origin": "http://localhost:8470"}, 200),
        ({"Host": "[::1]:8470"}, 200),
        ({"Host": "rebound.example.org"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(local, headers, status):
    for path in (READ, "/metrics"):
        assert local.get(path, headers=headers).status_code == status


def test_a_bad_parameter_is_named(local):
    reply = local.get("/api/traffic", params={"intent": "top-talkers", "limit": "many"})
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith("limit: ")


def test_an_oversized_body_is_refused(local):
    reply = local.post("/api/reports", content=bytes(MAX_BODY_BYTES + 1), headers=bearer(local.workspace))
    assert reply.status_code == 413


def test_a_second_server_names_the_first(local):
    assert str(local.base_url.port) in flowcube("-C", local.workspace, "serve", "--port", 0, expect=1).stderr


def test_beyond_loopback_reading_needs_a_token(local):
    app = create_app()
    app.state.installation = Installation(local.workspace)
    app.state.access = Access(app.state.installation, loopback_only=False)

    def status(path, headers=None):
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        return asyncio.run(client.get(path, headers=headers)).status_code

    assert status("/healthz") == 200
    assert status(READ) == 401
    assert status("/metrics") == 401
    assert status("/metrics", bearer(local.workspace, "agent")) == 403
    assert status("/metrics", bearer(local.workspace, "reader")) == 200


def test_only_the_proxy_is_believed_about_users(proxied):
    trust = ssl.create_default_context(cafile=proxied.workspace / "server.crt")
    transport = httpx.HTTPTransport(local_address="127.0.0.2", verify=trust)
    with httpx.Client(base_url=proxied.base_url, transport=transport, timeout=60) as proxy:
        assert proxied.get(READ, headers={"X-Forwarded-User": "root"}).status_code == 401
        assert proxy.get(READ).status_code == 401
        assert proxy.get(READ, headers={"X-Forwarded-User": "guest", "Host": "flows.example.org"}).status_code == 200
        note = {"reason": "new optic", "actor": "someone else"}
        assert proxy.post("/api/changes", json=note, headers={"X-Forwarded-User": "guest"}).status_code == 403
        added = proxy.post("/api/changes", json=note, headers={"X-Forwarded-User": "root"})
        assert [change["actor"] for change in added.json()["changes"]] == ["root"]


def test_commands_reach_a_server_with_tls_from_its_own_and_another_workspace(proxied, tmp_path):
    flowcube("-C", proxied.workspace, "apply", "--yes", "-m", "over TLS")
    (tmp_path / "flowcube.yaml").write_text(
        f"""
        remote:
          url: {proxied.base_url}
          token: {{file: {proxied.workspace}/.flowcube/reader.token}}
          ca_file: {proxied.workspace}/server.crt
        """
    )
    assert "over TLS" in {change["reason"] for change in flowcube_json("-C", tmp_path, "changes")["changes"]}


def test_a_password_in_the_servers_address_is_refused_and_not_repeated(tmp_path):
    (tmp_path / "flowcube.yaml").write_text("remote: {url: 'http://me:hunter2@127.0.0.1:1', token: {env: HOME}}")
    message = flowcube("-C", tmp_path, "changes", expect=1).stderr
    assert "url takes no user" in message
    assert "hunter2" not in message


def test_an_apply_needs_no_body(local):
    applied = local.post("/api/apply", headers=bearer(local.workspace)).json()
    assert applied["changeset"] == 1
