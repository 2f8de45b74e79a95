
-- The last hour in 40 columns, or as much of it as there is. A column is whole history buckets.
CREATE FUNCTION report_load() RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    WITH buckets AS (
        SELECT at, extract(epoch FROM max(observed)) AS seconds, sum(transactions) AS transactions,
               sum(sessions) AS sessions, sum(active) AS active,
               sum(queued + coalesce(pooler_waiting, 0)) AS queued
        FROM read_history(now() - interval '1 hour') WHERE observed > '0' AND width < '1 min'
        GROUP BY at),
    scale AS (
        SELECT max(at) AS latest,
               10 * least(9, 1 + floor(extract(epoch FROM max(at) - min(at)) / 400)) AS step
        FROM buckets HAVING count(*) > 0),
    points AS (
        SELECT floor(extract(epoch FROM latest - at) / step) AS age,
               sum(transactions) / sum(seconds) AS rate, avg(sessions) AS sessions,
               avg(active) AS active, avg(queued) AS queued
        FROM buckets, scale GROUP BY 1)
    SELECT line FROM (
        SELECT 0, format('%-57s%10s%10s',
                         coalesce('LOAD, ' || max(step) || ' s a bar', 'LOAD: no samples yet'),
                         'latest', 'peak')
        FROM scale
        UNION ALL
        SELECT position,
               format('  %-15s%s%10s%10s', name, sparkline(array_agg(point ORDER BY age DESC)),
                      round(max(point) FILTER (WHERE age = 0)), round(max(point)))
        FROM generate_series(0, 39) AS age LEFT JOIN points USING (age), LATERAL (VALUES
            (1, 'transactions/s', rate::float8), (2, 'sessions', sessions), (3, 'active', active),
            (4, 'queued', queued)) AS series (position, name, point)
        GROUP BY position, name HAVING max(point) > 0 OR (position < 4 AND count(point) > 0)
    ) AS lines (position, line) ORDER BY position;
END;
COMMENT ON FUNCTION report_load IS 'Internal: the sparklines of report()';

CREATE FUNCTION report_section(heading text, lines text[]) RETURNS SETOF text LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT unnest(ARRAY['', heading] || lines) WHERE cardinality(lines) > 0;
END;
COMMENT ON FUNCTION report_section IS 'Internal: lines under a heading, or nothing without lines';

CREATE FUNCTION report() RETURNS SETOF text LANGUAGE sql SET jit = off
BEGIN ATOMIC
    WITH problems AS MATERIALIZED (SELECT * FROM findings),
    tally AS (
        SELECT severity, CASE severity WHEN 'critical' THEN count(*) || ' critical'
                                       ELSE counted(count(*), severity) END AS phrase
        FROM problems GROUP BY severity),
    -- Of a crowd of like findings, one stands for all. Advice waits until nothing is wrong.
    top_problems AS (
        SELECT * FROM (SELECT DISTINCT ON (code) *, count(*) OVER (PARTITION BY code) - 1 AS more
                       FROM problems
                       WHERE severity <> 'notice' OR 'notice' = ALL (SELECT severity FROM tally)
                       ORDER BY code, severity_rank(severity) DESC, subject) AS kinds
        ORDER BY severity_rank(severity) DESC, code LIMIT 3)

    SELECT format('%-48s%29s',
                  concat_ws(': ',
                            coalesce((SELECT upper(severity) FROM tally WHERE severity <> 'notice'
                                      ORDER BY severity_rank(severity) DESC LIMIT 1), 'HEALTHY'),
                            (SELECT string_agg(phrase, ', ' ORDER BY severity_rank(severity) DESC)
                             FROM tally)),
                  concat_ws(', ', CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END,
                            counted(trim_scale(round(cores::numeric, 2)), 'core'),
                            to_char(clock_timestamp(), 'HH24:MI:SS')))
    FROM cores()

    UNION ALL
    SELECT report_section(
        format('%-17s%s  %s of %s', 'SLOTS',
               rpad(repeat(glyph(9608, '#'), ceil(40.0 * used / max_connections)::integer), 40,
                    glyph(9617, '.')),
               used, max_connections),
        ARRAY(SELECT format('  %s active (%s on locks), %s idle, %s idle in transaction; %s free',
                            sum(active), sum(waiting_for_lock), sum(idle), sum(idle_in_transaction),
                            free_slots)
              FROM connections))
    FROM (SELECT *, sessions + authenticating AS used FROM status) AS server

    UNION ALL SELECT '' UNION ALL SELECT report_load()

    UNION ALL
    SELECT report_section(
        'WORST TRANSACTIONS    pid       age      idle  blocks  last statement', ARRAY(
        SELECT format('  %s%8s%10s%10s%8s  %s', fitted(rolname, 15), pid,
                      format_age(transaction_age), coalesce(format_age(idle_for), '-'),
                      coalesce(victims, 0), fitted(query, 23))
        FROM read_sessions()
        LEFT JOIN (SELECT root_pid AS pid, count(*) AS victims FROM blocking GROUP BY 1) AS roots
            USING (pid)
        WHERE pid <> pg_backend_pid() AND (victims > 0 OR transaction_age >= '1 s')
          AND wait_event_type IS DISTINCT FROM 'Lock' AND queued_for IS NULL
        ORDER BY victims DESC NULLS LAST, transaction_age DESC LIMIT 3))

    UNION ALL
    SELECT report_section(
        'POOL SIZES                   now  advised     tx/s  confidence  limited by', ARRAY(
        SELECT format('  %s%6s%9s%9s  %-12s%s',
                      fitted(coalesce(rolname || '@' || datname, 'others'), 24),
                      current, recommended, round(transactions_per_second), confidence,
                      fitted(bottleneck, 14))
        FROM pool_sizes WHERE confidence <> 'insufficient data'
        ORDER BY transactions_per_second DESC LIMIT 3))

    UNION ALL
    SELECT report_section('QUEUES                   running  waiting  where', ARRAY(
        SELECT format('  %s%6s%9s  %s', fitted(name, 24), running, waiting, fitted(place, 35))
        FROM (SELECT rolname::text, running, waiting, 'max_active ' || max_active FROM queues
              UNION ALL
              SELECT "user" || '@' || database, sum(sv_active), sum(cl_waiting),
                     'pooler ' || pooler_of(pooler)
              FROM pgbouncer_pools WHERE database <> 'pgbouncer' GROUP BY 1, 4
        ) AS everywhere (name, running, waiting, place)
        WHERE running + waiting > 0 ORDER BY waiting DESC, running DESC LIMIT 3))

    UNION ALL
    SELECT report_section('TOP FIXES (all are in pool_manager.findings)', ARRAY(
        SELECT unnest(ARRAY(SELECT wrapped(rtrim(fitted(
                          concat(severity, ': ', detail,
                                 ' (and ' || nullif(more, 0) || ' more like it)'),
                          220)), 2))
                      || ARRAY(SELECT wrapped(fix, 6)))
        FROM top_problems));
END;
COMMENT ON FUNCTION report IS 'The state of the server and what to do about it, on one screen';

REVOKE ALL ON FUNCTION report FROM PUBLIC;
GRANT EXECUTE ON FUNCTION report TO pg_monitor;
