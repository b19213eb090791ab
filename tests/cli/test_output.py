import csv
import io
import json

from flowcube.output import Format, show

ROWS = [{"device": '=cmd("a,b")', "count": -12, "upper": None}, {"device": "\x1b[2Jedge", "count": 3, "upper": 0.5}]


def printed(capsys, form, **options):
    show(form, {"rows": ROWS}, ROWS, **options)
    return capsys.readouterr().out


def test_json_is_the_document_alone(capsys):
    assert json.loads(printed(capsys, Format.JSON, above="a title")) == {"rows": ROWS}


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capsys):
    lines = list(csv.reader(io.StringIO(printed(capsys, Format.CSV, above="a title"))))
    assert lines[:2] == [["device", "count", "upper"], ['\'=cmd("a,b")', "-12", ""]]


def test_a_table_aligns_its_columns_and_sends_no_control_code_to_the_terminal(capsys):
    assert printed(capsys, Format.TABLE).splitlines() == [
        "device       count  upper",
        "-----------  -----  -----",
        '=cmd("a,b")    -12      -',
        "\\x1b[2Jedge      3    0.5",
    ]
