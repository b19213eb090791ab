"""Whatever is asked of whatever is stored, the reply is an answer or a refusal of the question."""

import contextlib
import json
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from flowcube_collector.payloads import kind_of
from flowcube_collector.query.ask import ask
from flowcube_collector.query.completion import complete
from flowcube_collector.query.models import Question
from flowcube_collector.report import END_OF_TIME
from flowcube_collector.times import moment
from flowcube_sketches.errors import InputError, NotFoundError
from tests.support.reports import EVERY_KIND, NOW, START, put, report

TIMES = st.none() | st.datetimes(timezones=st.just(UTC)) | st.integers(START - 99, START + 99).map(moment)
CONDITIONS = ["dst_port=443", "dst_port!=0-65535", "dst_port=1,2", "dst_port!=443", "instance=x'", "device!=\\"]
QUESTIONS = st.builds(
    Question,
    intent=st.sampled_from(sorted({kind_of(payload) for payload in EVERY_KIND} - {"sketch"})),
    start=TIMES,
    end=TIMES,
    limit=st.sampled_from([1, 20, 10_000]),
    device=st.sampled_from([[], [], [], ["edge-1"]]),
    where=st.just([]) | st.lists(st.sampled_from(CONDITIONS), max_size=2),
    per=st.sampled_from([[], [], [], ["dst_port"]]),
    points=st.sampled_from([0, 1, 50, 2000]),
    step=st.sampled_from([None, None, 1, 366 * 86400]),
    series=st.sampled_from([0, 10]),
)


def test_no_question_breaks_a_query(store):
    windows = [0, START, START + 70, END_OF_TIME - 10]
    fields = {"key": ("dst_port",), "bytes": 100, "live": True}
    put(store, [report(p, w, intent=kind_of(p), part=n, **fields) for n, p in enumerate(EVERY_KIND) for w in windows])

    @settings(max_examples=100)
    @given(QUESTIONS)
    def check(question):
        with contextlib.suppress(InputError, NotFoundError):
            json.dumps(ask(store, question, NOW).model_dump(), default=datetime.isoformat, allow_nan=False)
            complete(store, question.model_copy(update={"points": 0, "step": None}), "dst_port", "4", NOW)

    check()
