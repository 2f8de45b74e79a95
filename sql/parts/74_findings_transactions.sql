
CREATE VIEW transaction_findings (severity, code, subject, detail, fix) AS
WITH patience AS (SELECT current_setting('pool_manager.idle_warn_after')::interval AS brief),
-- Roles that were told that they may take their time.
unhurried AS (
    SELECT rolname, setting FROM baselines
    WHERE (setting, value) IN (('pool_manager.baseline', 'exempt'),
                               ('pool_manager.transaction_timeout', '0'))),
exempt AS (SELECT rolname FROM unhurried WHERE setting = 'pool_manager.baseline'),
idle AS (SELECT * FROM read_idle_in_transaction()),
roots AS (
    SELECT root_pid AS pid, root_rolname AS rolname, root_state AS state, root_gid AS gid,
           root_transaction_token AS token, count(*) AS victims, max(waiting_for) AS longest,
           string_agg(DISTINCT locktype, ', ') FILTER (WHERE depth = 1) AS locktypes
    FROM blocking GROUP BY 1, 2, 3, 4, 5)

-- A dump or a repack is long by nature, and is named only when it holds others up.
SELECT severity, 'idle_transaction', 'pid ' || pid,
       format('a transaction of role "%s" in "%s": %s', rolname, datname, reason),
       signal_fix('terminate', pid, transaction_token, rolname IN (TABLE exempt))
FROM idle
WHERE severity <> 'notice' AND CASE WHEN blocked_sessions > 0 THEN true
                                    ELSE rolname NOT IN (SELECT rolname FROM unhurried) END
  AND (blocked_sessions = 0 OR idle_for >= '100 ms')

UNION ALL
-- Every new snapshot reaches back to the oldest writer, so age in transactions alone names no culprit.
SELECT CASE WHEN xmin_age = 0 OR application_name = 'pg_dump' THEN 'notice' ELSE 'warning' END,
       'old_transaction', 'pid ' || pid,
       format('a transaction of role "%s" in "%s" has run for %s and holds back vacuum by %s',
              rolname, datname, format_age(transaction_age), counted(xmin_age, 'transaction')),
       signal_fix('terminate', pid, transaction_token, false)
FROM read_sessions(), patience
WHERE CASE WHEN xmin_age IS NOT NULL
                AND transaction_age >= CASE WHEN xmin_age >= 10000000 THEN 3 ELSE 30 END * brief
           THEN rolname NOT IN (SELECT rolname FROM unhurried)
                AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum) END
  AND wait_event_type IS DISTINCT FROM 'Lock'  -- then its blocker is the one to name
  AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM idle WHERE severity <> 'notice')

UNION ALL
SELECT CASE WHEN victims > 0 THEN 'critical' ELSE 'warning' END, 'prepared_transaction', gid,
       format('prepared %s ago by role "%s" in "%s" and never finished; it holds back vacuum by %s '
              'and blocks %s; commit it instead if its coordinator did',
              format_age(clock_timestamp() - prepared), owner, database,
              counted(age(transaction), 'transaction'), counted(coalesce(victims, 0), 'session')),
       format('ROLLBACK PREPARED %L;', gid)
           || ' /* unless its coordinator committed'
           || CASE WHEN database <> current_database() THEN '; in its own database' ELSE '' END || ' */'
FROM pg_prepared_xacts LEFT JOIN roots USING (gid), patience
WHERE clock_timestamp() - prepared >= brief
   OR (longest >= '1 s' AND clock_timestamp() - prepared >= '1 s')

UNION ALL
-- Outside a transaction, so no transaction timeout will ever end it.
SELECT CASE WHEN longest >= brief THEN 'critical' ELSE 'warning' END, 'idle_lock_holder',
       'pid ' || pid,
       format('an idle session of role "%s" holds a session-level %s lock that has blocked %s for '
              'up to %s', rolname, locktypes, counted(victims, 'session'), format_age(longest)),
       signal_fix('terminate', pid, token, rolname IN (TABLE exempt))
FROM roots, patience WHERE state = 'idle' AND longest >= '100 ms'

UNION ALL
SELECT 'warning', 'blocking_statement', 'pid ' || pid,
       format('a running statement of role "%s" has blocked %s for up to %s',
              rolname, counted(victims, 'session'), format_age(longest)),
       signal_fix('cancel', pid, token, rolname IN (TABLE exempt))
FROM roots, patience
WHERE state = 'active' AND longest >= brief AND pid NOT IN (SELECT pid FROM idle);
COMMENT ON VIEW transaction_findings IS 'Internal: findings about transactions and locks';
