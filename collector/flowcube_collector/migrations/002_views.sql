-- Views for tools that speak only SQL, such as Grafana. Times are Unix seconds.

CREATE VIEW IF NOT EXISTS job_extents AS
SELECT intent, device, meaning, kind, key, widths, unit, every, live, partial, min(window) AS first, max(window) + every AS last
FROM reports
GROUP BY intent, device, meaning, kind, key, widths, unit, every, live, partial;

-- Each report of a range once: within a per-device rollup of `span` seconds where one is current, else as itself.
CREATE VIEW IF NOT EXISTS counted_once AS
WITH
    blocks AS (
        SELECT intDiv(intDiv(window, 60), 5) AS block, sum(cityHash64(device, stream, window, part, batch)) AS signature
        FROM reports
        WHERE intent = {intent:String} AND intDiv(window, 60) BETWEEN intDiv({start:Int64}, 60) AND intDiv({stop:Int64}, 60)
        GROUP BY block
    ),
    sealed AS (
        SELECT window
        FROM seals
        WHERE intent = {intent:String} AND NOT merged AND span = {span:UInt32}
            AND window >= {start:Int64} AND window + span <= {stop:Int64}
            AND signature IN (SELECT sum(signature) FROM blocks GROUP BY intDiv(block * 300, {span:UInt32}))
    )
SELECT window, device, meaning, total, slack, floor, watched, gap, lost, keys, lowers, lifts, margins
FROM reports FINAL
WHERE intent = {intent:String} AND device IN {devices:Array(String)} AND window >= {start:Int64} AND window < {stop:Int64}
    AND intDiv(window, 300) IN (
        SELECT block FROM blocks WHERE intDiv(block * 300, {span:UInt32}) * {span:UInt32} NOT IN (SELECT window FROM sealed)
    )
UNION ALL
SELECT window, device, meaning, total, slack, floor, watched, gap, lost, keys, lowers, lifts, margins
FROM rollups FINAL
WHERE intent = {intent:String} AND span = {span:UInt32} AND device IN {devices:Array(String)}
    AND window IN (SELECT window FROM sealed);

-- The same for one meaning, each row with the `time` and the stored `seconds` of its step.
-- A step is at least `step` long, and a whole number of windows and of rollups. Only whole steps are read.
CREATE VIEW IF NOT EXISTS in_steps AS
WITH
    (
        SELECT (max(every), min(first), max(last))
        FROM job_extents
        WHERE intent = {intent:String} AND meaning = {meaning:String}
    ) AS stored,
    multiIf({step:UInt32} >= 86400, 86400, {step:UInt32} >= 3600, 3600, {step:UInt32} >= 300, 300, 1) AS span,
    lcm(span, greatest(stored.1, 1)) AS unit,
    intDiv({step:UInt32} + unit - 1, unit) * unit AS length
SELECT
    *, intDiv(window, length) * length AS time, least(time + length, stored.3) - greatest(time, stored.2) AS seconds
FROM counted_once(
    intent = {intent:String}, devices = {devices:Array(String)}, start = {start:Int64}, stop = {stop:Int64},
    span = multiIf({step:UInt32} >= 86400, 86400, {step:UInt32} >= 3600, 3600, {step:UInt32} >= 300, 300, 1)
)
WHERE meaning = {meaning:String} AND time >= {start:Int64} AND least(time + length, stored.3) <= {stop:Int64};

-- The largest keys of a range with their bounds, as `flowcube query` computes them. `upper` is null over a gap.
CREATE VIEW IF NOT EXISTS top_keys AS
WITH
    found AS (
        SELECT *
        FROM counted_once(
            intent = {intent:String}, devices = {devices:Array(String)}, start = {start:Int64}, stop = {stop:Int64},
            span = if({stop:Int64} - {start:Int64} > 4 * 3600, 3600, 300)
        )
        WHERE meaning = {meaning:String}
    ),
    devices AS (
        SELECT
            any(every) AS length, any(key) AS fields, any(widths) AS sizes,
            minIf(first + partial * every, live) AS since, maxIf(last - partial * every, live) AS until
        FROM job_extents
        WHERE intent = {intent:String} AND meaning = {meaning:String} AND device IN {devices:Array(String)}
        GROUP BY device
    ),
    (SELECT (any(fields), any(sizes), max(until) - 30 - 2 * max(length)) FROM devices) AS fleet,
    (
        -- The seconds of the windows that start in the range, and that live devices should have reported.
        SELECT sum(length * greatest(0,
            ceil(least(greatest(until, fleet.3), {stop:Int64}) / length) - ceil(greatest(since, {start:Int64}) / length)))
        FROM devices
        WHERE since < until AND until > {start:Int64}
    ) AS expected,
    (SELECT (sum(floor) + sum(slack), max(gap) OR sum(watched) < expected) FROM found) AS range
SELECT
    packed,
    arrayStringConcat(arrayMap(
        (field, width, end) -> multiIf(
            width = 16, replaceRegexpOne(IPv6NumToString(toFixedString(substring(packed, end - width + 1, width), 16)), '^::ffff:', ''),
            endsWith(field, 'country'), trimRight(substring(packed, end - width + 1, width), '\0'),
            toString(reinterpretAsUInt32(reverse(substring(packed, end - width + 1, width))))
        ),
        splitByChar(',', fleet.1), fleet.2, arrayCumSum(fleet.2)
    ), ' ') AS key,
    estimate,
    lower,
    if(range.2, NULL, excess + range.1) AS upper
FROM (
    SELECT packed, sum(low + lift) AS estimate, sum(low) AS lower, sum(toInt64(low + margin) - toInt64(floor)) AS excess
    FROM found
    ARRAY JOIN keys AS packed, lowers AS low, lifts AS lift, margins AS margin
    GROUP BY packed
    ORDER BY estimate DESC, packed
    LIMIT {limit:UInt32}
);
