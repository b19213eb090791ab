"""Sources of traffic and counters, and the jobs that turn them into reports."""
