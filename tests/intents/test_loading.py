"""Files as people save them, and the errors that wrong ones get."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowcube_intents.loading import ProblemsError
from flowcube_intents.quantities import parse_duration, parse_share, parse_size
from flowcube_intents.secret import Secret
from flowcube_intents.workspace import Workspace, read_workspace
from flowcube_sketches.errors import DeniedError, InputError
from tests.support.definitions import FILES, INVENTORY, OCTETS, TALKERS, deployed, edited, problems, write_files


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\xa0").encode(),
        lambda text: f"%YAML 1.2\n--- # café\n{text}...\n---\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encode):
    write_files(tmp_path, FILES)
    for file, text in FILES.items():
        (tmp_path / file).unlink()
        (tmp_path / file).with_suffix(".yml").write_bytes(encode(text))
    assert read_workspace(tmp_path).compile().manifest == deployed().manifest


def test_documents_and_folders_are_read_but_hidden_copies_are_not(tmp_path):
    first, _, rest = INVENTORY.partition("  core-1")
    files = {
        "inventory.yaml": f"{first}---\ndevices:\n  core-1{rest}",
        "intents/team/both.YAML": f"{TALKERS}---\n{OCTETS}",
        "intents/._both.yaml": "\0",
        "intents/..data/both.yaml": TALKERS,
        "profiles/acme.yaml": FILES["profiles/acme.yaml"],
    }
    assert read_workspace(write_files(tmp_path, files)).compile().manifest == deployed().manifest


def test_scalars_stay_as_typed():
    inventory = "devices:\n  007: &usual {os_version: 4.10, site: NO, role: 1e3}\n  b: {<<: *usual, role: on}\n  c:\n"
    devices = deployed({"inventory.yaml": inventory}).inventory.devices
    assert devices["007"].attributes == {"os_version": "4.10", "site": "NO", "role": "1e3"}
    assert devices["b"].attributes == {"os_version": "4.10", "site": "NO", "role": "on"}
    assert devices["c"].attributes == {}


def test_an_empty_section_is_an_absent_one():
    files = {"inventory.yaml": "devices:\n  a:\n    capture:\n    labels:\nlinks:\nprefixes:\n"}
    assert deployed(files, a="alerts:\n  # - later\nfilter:\nmeasure: {top: 1}").intents["a"].devices == {"a"}


def test_a_key_may_be_written_as_on_the_command_line():
    typed, listed = (deployed(a=f"measure:\n  top: 1\n  per: {per}") for per in ("vlan, src_ip", "[src_ip, vlan]"))
    assert typed.intents["a"].hash == listed.intents["a"].hash


def test_all_problems_come_in_one_run_with_line_and_suggestion():
    files = edited(("by: bytes", "by: byts"), ("keep: 30d", "kep: 30d"), ("counter: octets", "counter: octet"))
    assert problems(files, late="measure: {total: bytes}\nscope: {rol: edge}") == [
        "intents/late.yaml:3: scope.rol: no device has the attribute rol; did you mean role?",
        "intents/octets.yaml:3: measure.counter: no counter in a profile is named octet; did you mean octets?",
        "intents/talkers.yaml:5: measure.by: 'byts' is not allowed; did you mean bytes?",
        "intents/talkers.yaml:8: kep: unknown key; did you mean keep?",
    ]


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("measure: {top: 1}\nmeasure: {top: 2}", 3, "already set on line 2"),
        (BOMB, 8, "aliases expand"),
        ("measure: &loop [*loop]", 2, "alias without a finished anchor"),
        ("measure: " + "[" * 100_000, 2, "nesting depth"),
        ("measure: " + "[" * 40 + "]" * 40, 2, "nested more than"),
        ("measure: !!python/object/apply:os.getcwd []", 2, "tags are not supported"),
        ("measure:\n\ttop: 1", 3, "a tab"),
        ("measure: {top: 1\nkeep: 1d", 3, "not valid YAML"),
        ("measure: {top: 1}\nowner: \x07", 3, "control character"),
        ("measure: {top: 1}\nfilter: {src_ip: [::1]}", 3, "such as * or ::"),
        ("measure: {top: 1}\nbudget: 1MiB", 3, "write keys and values, from memory, reserve"),
        ("measure: {top:1}", 2, "space after the colon"),
        ("measure:", 2, "empty"),
        ("owner: me", 1, "measure is missing"),
        ("measure: {top: ten}", 2, "a whole number"),
        ("measure: {top: 1, total: bytes}", 2, "different measures"),
        ("measure: {top: 1, every: 10}", 2, "write 10s"),
        ("measure: {top: 1, every: 500ms}", 2, "finest step is 1s"),
        ("measure: {top: 1, per: [srcip]}", 2, "did you mean src_ip?"),
        ("measure: {distinct: src_ip}", 2, "needs `per`"),
        ("measure: {top: 1}\nkeep: 6M", 3, "minutes or months"),
        ("measure: {top: 1}\naccuracy: {error: 0.02}", 3, "or 2%"),
        ("measure: {top: 1}\nfilter:\n  dst_port: [80, 70000]", 4, "0 to 65535"),
        ("measure: {top: 1}\nfilter:\n  dst_port:", 4, "empty"),
        ("measure: {top: 1}\nscope:\n  role:", 4, "empty"),
        ("measure: {top: 1}\nfilter: {src_ip: 10.0.0.1/8}", 3, "write 10.0.0.0/8"),
        ("measure: {top: 1}\nfilter: {src_ip: internl}", 3, "did you mean internal?"),
        ("measure: {top: 1}\nalerts:\n- {name: a, above: 1 GB}\n- {name: b, above: 5 pps}", 5, "such as 1 Gbit/s"),
        ("measure: {top: 1}\nalerts: {name: a, above: 1 GB, clear: 2 GB}", 3, "set it below"),
        ("measure: {top: 1}\nchecks: {against: talker}", 3, "did you mean talkers?"),
        ("measure: {top: 1, by: packets}\nchecks: {against: talkers}", 3, "measures bytes"),
        ("measure: {top: 1}\n---\nintent: bad\nmeasure: {top: 2}", 4, "already defined at intents/bad.yaml:1"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_wrong_intent_is_refused_at_its_line(text, line, words):
    (problem,) = problems(bad=text)
    assert problem.startswith(f"intents/bad.yaml:{line}: ")
    assert words in problem


def test_a_secret_written_in_the_file_is_refused_and_not_repeated():
    assert all("hunter2" not in each and "{env:" in each for each in problems(edited(("{env: COMMUNITY}", "hunter2"))))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "secret").write_bytes("hünter2\r\n".encode(encoding))
    assert Secret(file="secret").reveal(tmp_path) == "hünter2"


def test_a_secret_that_is_no_text_is_refused_and_not_repeated(tmp_path):
    (tmp_path / "secret").write_bytes("hünter2".encode("latin-1"))
    with pytest.raises(DeniedError, match=r"^the secret in secret is not UTF-8 text; save the file as UTF-8$"):
        Secret(file="secret").reveal(tmp_path)


def test_the_inventory_is_checked_against_itself():
    first = "devices:\n  a: {export: {address: 192.0.2.1}}\n"
    second = "devices:\n  b: {export: {address: 192.0.2.1}}\nlinks:\n  - [a:1, b:1]\n  - [a:2, c:1]\n"
    assert [each.split(";")[0] for each in problems({"inventory.yaml": f"{first}---\n{second}"})] == [
        "inventory.yaml:5: devices.b.export.address: a exports from 192.0.2.1 too",
        "inventory.yaml:8: links: no device is named c",
    ]


def test_a_broken_intent_is_not_also_called_missing():
    assert len(problems(edited(("keep: 30d", "keep: long")), share="measure: {derive: talkers / 2}")) == 1


def test_quantities_have_many_spellings():
    assert {parse_duration(text) for text in ("90m", "90 min", "1h30m", "1.5 Hours", "5,400s", "1h 30m")} == {5400}
    assert {parse_size(text) for text in ("1MiB", "1024 kib", "1Mi", "1048576")} == {2**20}
    assert {parse_share(text) for text in ("0.1%", ".10 %", "1e-1%")} == {0.001}
    with pytest.raises(InputError):
        parse_share("0,100%")


@given(
    st.sampled_from(sorted(FILES)), st.integers(0, 400), st.integers(0, 9), st.text("{}[]:,-&*!#%'\n 0a/.é", max_size=4)
)
def test_any_damage_gives_a_deployment_or_problems(file, start, length, inserted):
    text = FILES[file]
    start %= len(text)
    try:
        outcome = Workspace(FILES | {file: text[:start] + inserted + text[start + length :]}).compile().manifest
    except ProblemsError as error:
        outcome = [problem for problem in error.problems if problem.file in FILES and problem.line >= 1]
    assert outcome
