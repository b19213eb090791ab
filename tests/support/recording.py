"""A publisher that keeps what it is given."""


class RecordingPublisher:
    """`reports` are those that were flushed. While `failure` is set, a flush raises it and forgets what was pending."""

    def __init__(self, failure=None):
        self.failure, self.reports, self._pending = failure, [], []

    def publish(self, reports):
        self._pending += reports

    def flush(self):
        pending, self._pending = self._pending, []
        if self.failure:
            raise self.failure
        self.reports += pending
