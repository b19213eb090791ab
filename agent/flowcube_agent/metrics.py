"""The agent's Prometheus metrics."""

from prometheus_client import Counter, Gauge

ROWS = Counter("flowcube_agent_rows", "Packets, samples and flow records that sources handed over.", ["target"])
DISCARDS = Counter("flowcube_agent_discards", "Input or reports that could not be counted or kept.", ["reason"])
REPORTS = Counter("flowcube_agent_reports", "Reports that were published and confirmed.")
FAILURES = Counter("flowcube_agent_failures", "Failed attempts, each of which is tried again.", ["part"])
JOBS = Gauge("flowcube_agent_jobs", "Jobs that this agent has been given.")
SPOOL_BYTES = Gauge("flowcube_agent_spool_bytes", "Reports on disk that wait to be published.")
