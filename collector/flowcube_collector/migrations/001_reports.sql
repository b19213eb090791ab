CREATE TABLE IF NOT EXISTS migrations
(
    version UInt16,
    name String,
    applied_at DateTime DEFAULT now()
)
ENGINE = ReplacingMergeTree
ORDER BY version;

-- One row per report. Copies of a report replace each other, so every read uses FINAL.
CREATE TABLE IF NOT EXISTS reports
(
    intent LowCardinality(String),
    device LowCardinality(String),
    stream LowCardinality(String),
    window Int64 CODEC(Delta, ZSTD),
    part UInt32,
    revision UInt64,                 -- above 0 once counters were computed again
    stored_at Int64,
    batch UInt64 DEFAULT toUnixTimestamp64Nano(now64(9)),

    every UInt32,
    job LowCardinality(String),
    meaning LowCardinality(String),
    kind LowCardinality(String),
    key LowCardinality(String),
    widths Array(UInt8),             -- of the key's fields
    unit LowCardinality(String),
    scale Float64,
    keep UInt32,
    disjoint Bool,
    live Bool,
    partial Bool,
    cost UInt32,                     -- the work of reading the row, in keys
    header String CODEC(ZSTD),       -- the report without its payload, as MessagePack

    -- From here on, the columns of rollups.
    packets UInt64,
    bytes UInt64,
    total UInt64,                    -- packets or bytes, whichever the keys count
    slack UInt64,
    floor UInt64,
    watched UInt64,                  -- seconds that a live source vouches for
    misses UInt64,                   -- reports that missed their accuracy target
    error Float64,
    memory_needed UInt64,
    gap Bool,
    provisional_until Int64,
    sampling UInt64,
    quantum UInt64,
    unscaled Bool,
    lost Map(String, UInt64),
    sums Map(String, Float64) CODEC(ZSTD),    -- named figures that do not add: entropy, size classes, counters
    counts Map(String, UInt64) CODEC(ZSTD),
    peaks Map(String, Float64) CODEC(ZSTD),
    keys Array(String) CODEC(ZSTD),
    lowers Array(UInt64) CODEC(T64, ZSTD),
    lifts Array(UInt64) CODEC(T64, ZSTD),     -- estimate - lower
    margins Array(UInt64) CODEC(T64, ZSTD),   -- upper - lower
    payloads Array(String) CODEC(ZSTD),       -- any other payload, as MessagePack

    INDEX batches batch TYPE minmax GRANULARITY 16,

    -- Projections are written with their rows, so no crash can leave them behind.
    PROJECTION minutes
    (
        SELECT intent, intDiv(window, 60), count(), sum(cost), sum(cityHash64(device, stream, window, part, batch))
        GROUP BY intent, intDiv(window, 60)
    ),
    PROJECTION extents
    (
        SELECT
            intent, device, job, meaning, kind, key, widths, unit, scale, every, keep, disjoint, live, partial,
            min(window), max(window), min(stored_at), max(stored_at), max(cost), sum(cost)
        GROUP BY intent, device, job, meaning, kind, key, widths, unit, scale, every, keep, disjoint, live, partial
    )
)
ENGINE = ReplacingMergeTree(revision)
-- By arrival, so that a capture that spans decades still makes one part.
PARTITION BY intDiv(stored_at, 86400)
ORDER BY (intent, intDiv(window, 300), device, window, stream, part)
SETTINGS
    index_granularity = 128,
    index_granularity_bytes = 2097152,
    min_bytes_for_wide_part = 67108864,    -- so that a batch is written, and synced, as a few files
    deduplicate_merge_projection_mode = 'rebuild';

-- The reports of `span` seconds, merged per device, or for all devices where `device` is empty.
CREATE TABLE IF NOT EXISTS rollups
(
    intent LowCardinality(String),
    span UInt32,
    device LowCardinality(String),
    window Int64 CODEC(Delta, ZSTD),
    meaning LowCardinality(String),
    reports UInt64,
    stored_at Int64,                 -- of its oldest report
    jobs Array(String) CODEC(ZSTD),

    packets UInt64,
    bytes UInt64,
    total UInt64,
    slack UInt64,
    floor UInt64,
    watched UInt64,
    misses UInt64,
    error Float64,
    memory_needed UInt64,
    gap Bool,
    provisional_until Int64,
    sampling UInt64,
    quantum UInt64,
    unscaled Bool,
    lost Map(String, UInt64),
    sums Map(String, Float64) CODEC(ZSTD),
    counts Map(String, UInt64) CODEC(ZSTD),
    peaks Map(String, Float64) CODEC(ZSTD),
    keys Array(String) CODEC(ZSTD),
    lowers Array(UInt64) CODEC(T64, ZSTD),
    lifts Array(UInt64) CODEC(T64, ZSTD),
    margins Array(UInt64) CODEC(T64, ZSTD),
    payloads Array(String) CODEC(ZSTD)
)
-- Of two builds of a bucket, the one that saw more reports wins, whichever is written last.
ENGINE = ReplacingMergeTree(reports)
PARTITION BY intDiv(stored_at, 7 * 86400)
ORDER BY (intent, span, device, window, meaning)
SETTINGS index_granularity = 64, index_granularity_bytes = 2097152, min_bytes_for_wide_part = 67108864;

-- Written after a bucket's rollups. They may be read while the bucket's reports still have this signature.
CREATE TABLE IF NOT EXISTS seals
(
    intent LowCardinality(String),
    merged Bool,                     -- across devices
    span UInt32,
    window Int64 CODEC(Delta, ZSTD),
    signature UInt64
)
ENGINE = ReplacingMergeTree
ORDER BY (intent, merged, span, window);

CREATE TABLE IF NOT EXISTS retention
(
    intent String,
    keep UInt32,
    declared_at Int64
)
ENGINE = ReplacingMergeTree(declared_at)
ORDER BY intent;

CREATE TABLE IF NOT EXISTS dead_letters
(
    origin String,                   -- topic/partition/offset
    received_at Int64,
    reason String,
    size UInt64,
    message String CODEC(ZSTD)       -- its first megabyte, in base64
)
ENGINE = ReplacingMergeTree
ORDER BY (origin, cityHash64(message));
