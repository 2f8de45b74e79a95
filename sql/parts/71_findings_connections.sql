
CREATE VIEW connection_findings (severity, code, subject, detail, fix) AS
WITH server AS (
    SELECT *, used >= 0.8 * max_connections OR free_slots = 0 AS nearly_full
    FROM (SELECT *, sessions + authenticating AS used FROM status) AS counted),
pools AS (
    SELECT datname, rolname, sum(total) AS total, sum(idle) AS idle
    FROM connections GROUP BY datname, rolname),
-- terminate() leaves these alone.
exempt AS (SELECT rolname FROM baselines WHERE (setting, value) = ('pool_manager.baseline', 'exempt')),
monitors AS (
    WITH RECURSIVE members (oid) AS (
        SELECT to_regrole('pg_monitor')::oid
        UNION SELECT member FROM pg_auth_members JOIN members ON roleid = members.oid)
    SELECT oid, rolname FROM members JOIN pg_roles USING (oid) WHERE rolcanlogin AND NOT rolsuper),
quotas AS (SELECT rolname, reserved FROM slots WHERE reserved > 0),
reserves AS (
    SELECT oid FROM quotas JOIN pg_roles USING (rolname)
    UNION SELECT oid FROM pg_roles
    WHERE rolname = 'pg_use_reserved_connections'
      AND current_setting('reserved_connections', true) <> '0')

-- The fix aims at 70%, but takes no more than half of one role's sessions. A cap would do nothing to a
-- superuser.
SELECT CASE WHEN free_slots = 0 OR used >= 0.95 * max_connections
            THEN 'critical' ELSE 'warning' END,
       'slots_nearly_full', rolname::text,
       format('%s of %s connection slots are in use (%s%%) and %s are free for ordinary roles; '
              'role "%s" holds %s, %s of them idle',
              used, max_connections, 100 * used / max_connections, free_slots, rolname, held, idle),
       concat_ws(' ',
                 CASE WHEN NOT rolsuper
                      THEN role_fix(rolname, 'pool_manager.max_slots', keep::text) END,
                 shed_idle_fix(rolname, greatest(held - keep, 0)))
FROM server,
     (SELECT rolname, sum(total)::bigint AS held, sum(idle) AS idle
      FROM pools GROUP BY rolname
      ORDER BY CASE WHEN (SELECT nearly_full FROM server) THEN rolname IN (TABLE exempt) END,
               sum(total) - (SELECT coalesce(max(reserved), 0) FROM quotas
                             WHERE quotas.rolname = pools.rolname) DESC LIMIT 1) AS holder
     LEFT JOIN pg_roles USING (rolname),
     LATERAL (SELECT greatest(held - greatest(used - 7 * max_connections / 10, 1), (held + 1) / 2,
                              (SELECT max(reserved) FROM quotas
                               WHERE quotas.rolname = holder.rolname))
              AS keep) AS target
WHERE nearly_full

UNION ALL
-- A pool that has only just opened has had no chance to be busy.
SELECT 'notice', 'mostly_idle_pool', rolname,
       format('role "%s" holds %s connections to "%s", but kept at most %s busy in the last %s; '
              'compare its pool with pool_sizes', rolname, total, datname, ceil(busy),
              format_age(watched)),
       shed_idle_fix(rolname, total - greatest(5, ceil(2 * busy))::bigint, datname)
           || ' /* after making its pool smaller */'
FROM (SELECT datname, rolname, max(total) AS total, max(busy) AS busy, sum(observed) AS watched
      FROM (SELECT datname, rolname, total, total - idle AS busy, interval '0' AS observed FROM pools
            UNION ALL
            SELECT datname, rolname, 0, sessions - idle,
                   CASE WHEN peak_sessions >= 20 THEN observed * sessions / peak_sessions END
            FROM read_history(now() - interval '10 min')
            WHERE EXISTS (SELECT FROM pools WHERE total >= 20)) AS observations
      GROUP BY datname, rolname) AS peaks
WHERE CASE WHEN total >= 20 AND busy <= total / 5.0 AND watched >= '2 s'
           THEN rolname NOT IN (TABLE exempt) END

UNION ALL
-- A moment above the mark is ordinary, a minute is not. Those who wait in a queue use no core,
-- and a load that mostly waits may need more sessions than that, as sizing knows.
SELECT CASE WHEN (SELECT sum((active - lock_waiting - queued) * extract(epoch FROM observed)) / 60
                  FROM read_history(now() - interval '1 min'))
                 > greatest(2 * cores, 1.5 * (SELECT sum(recommended) FROM pool_sizes))
            THEN 'warning' ELSE 'notice' END,
       'too_many_active', rolname,
       format('%s sessions are running at once, more than twice the %s; %s belong to role "%s"',
              everyone, counted(round(cores::numeric, 2)::float8::numeric, 'core'), own, rolname),
       -- A superuser's limit would also hold up the statement that lifts it.
       CASE WHEN (SELECT rolsuper FROM pg_roles WHERE pg_roles.rolname = busiest.rolname)
            THEN 'SELECT pid, transaction_age, query FROM pool_manager.sessions WHERE state = '
                 '''active''; /* run this work as an ordinary role, which can have a max_active */'
            ELSE role_fix(rolname, 'pool_manager.max_active',
                          greatest(1, floor(2 * cores) - (everyone - own),
                                   (SELECT sum(recommended) FROM pool_sizes
                                    WHERE pool_sizes.rolname = busiest.rolname))::text,
                          -- A limit for that database would outrank one on the role.
                          (SELECT datname FROM baselines
                           WHERE (rolname, datname) = (busiest.rolname, busiest.datname)
                             AND setting = 'pool_manager.max_active' AND source ^@ 'role')) END
FROM server,
     (SELECT rolname, mode() WITHIN GROUP (ORDER BY datname) AS datname, count(*) AS own,
             sum(count(*)) OVER () AS everyone
      FROM read_sessions()
      WHERE state = 'active' AND queued_for IS NULL AND pid <> pg_backend_pid()
        AND wait_event_type IS DISTINCT FROM 'Lock'
      GROUP BY rolname ORDER BY own DESC LIMIT 1) AS busiest
WHERE everyone > 2 * cores

UNION ALL
SELECT 'notice', 'missing_application_name', rolname,
       format('role "%s" has %s without an application_name, so their work cannot be told apart',
              rolname, counted(sum(total), 'session')),
       role_fix(rolname, 'application_name', rolname) || ' /* applies to new sessions */'
FROM connections WHERE coalesce(application_name, '') = '' GROUP BY rolname
HAVING to_regrole(quote_ident(rolname)) IS NOT NULL

UNION ALL
SELECT 'notice', 'no_monitoring_reserve', coalesce(rolname, 'server'),
       'no slot is kept for monitoring, so health checks fail when applications fill the server',
       CASE WHEN rolname IS NULL AND to_regrole('monitoring') IS NULL
            THEN 'CREATE ROLE monitoring; ' ELSE '' END
           || role_fix(coalesce(rolname, 'monitoring'), 'pool_manager.reserved_slots', '2')
           || CASE WHEN rolname IS NULL
                   THEN ' /* and grant it to the monitoring user */' ELSE '' END
FROM (SELECT min(rolname) AS rolname FROM monitors) AS first
WHERE CASE WHEN rolname IS NULL THEN NOT EXISTS (SELECT FROM reserves)
           ELSE NOT EXISTS (SELECT FROM monitors, reserves
                            WHERE pg_has_role(monitors.oid, reserves.oid, 'MEMBER')) END;
COMMENT ON VIEW connection_findings IS 'Internal: findings about slots and sessions';
