-- The change cube. Columns that can have over 8,192 values, as devices can, read faster without a dictionary.
-- Rows are only ever appended, and a writer first looks whether an id is there.
CREATE TABLE IF NOT EXISTS changes
(
    time DateTime64(3, 'UTC') CODEC(Delta, ZSTD),
    id String,
    sequence UInt64 CODEC(Delta, ZSTD),
    kind LowCardinality(String),
    entity String,
    property LowCardinality(String),
    layer LowCardinality(String),
    origin LowCardinality(String),
    class LowCardinality(String),
    before Nullable(String),
    after Nullable(String),
    changeset LowCardinality(String),
    actor LowCardinality(String),
    reason LowCardinality(String),
    intent LowCardinality(String),
    device String,
    version String,
    attributes Map(LowCardinality(String), LowCardinality(String)),
    `dependencies.cause` Array(String),
    `dependencies.relation` Array(LowCardinality(String)),
    `dependencies.evidence` Array(LowCardinality(String)),
    `dependencies.score` Array(Float64),
    `dependencies.detail` Array(String),
    -- The attributes that are asked for most have columns, which are several times quicker to read than the map.
    vendor LowCardinality(String) MATERIALIZED attributes['vendor'],
    os_version LowCardinality(String) MATERIALIZED attributes['os_version'],
    role LowCardinality(String) MATERIALIZED attributes['role'],
    site LowCardinality(String) MATERIALIZED attributes['site'],
    subject UInt32 MATERIALIZED toUInt32(cityHash64(entity, property, device)),
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_changeset changeset TYPE bloom_filter,
    PROJECTION last_sequence (SELECT max(sequence))
)
ENGINE = MergeTree
ORDER BY (time, id)
SETTINGS index_granularity = 2048;

-- The dependencies again, ordered by cause, to trace impact.
CREATE TABLE IF NOT EXISTS change_links
(
    cause String,
    effect String
)
ENGINE = ReplacingMergeTree
ORDER BY (cause, effect)
SETTINGS index_granularity = 1024;
