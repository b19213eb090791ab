-- One row per alert, replaced when it resolves. `body` is the whole alert as JSON.
CREATE TABLE IF NOT EXISTS alerts
(
    id String,
    fired DateTime64(3, 'UTC'),
    resolved UInt8,
    intent LowCardinality(String),
    rule LowCardinality(String),
    device LowCardinality(String),
    body String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(resolved)
ORDER BY (fired, id);

-- What the watcher remembers between steps and over restarts. Each step writes all that it altered in one insert.
CREATE TABLE IF NOT EXISTS watcher_memory
(
    section LowCardinality(String),
    name String,
    step UInt64,
    value String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(step)
ORDER BY (section, name);
