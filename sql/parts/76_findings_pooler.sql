
CREATE FUNCTION managed_pooler_problems(
    OUT severity text, OUT code text, OUT subject text, OUT detail text, OUT fix text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pool_manager_managed_pooler_problems' LANGUAGE C ROWS 2;
COMMENT ON FUNCTION managed_pooler_problems IS 'Internal: findings of the pooler''s supervisor';
REVOKE ALL ON FUNCTION managed_pooler_problems FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_pooler_problems TO pg_monitor;

CREATE FUNCTION pooler_fix(pooler text, setting text, value text) RETURNS text LANGUAGE sql STABLE
RETURN CASE pooler
    WHEN 'managed' THEN system_fix('pool_manager.pooler_settings', concat_ws('; ',
        nullif(current_setting('pool_manager.pooler_settings'), ''), setting || ' = ' || value))
    ELSE format('SELECT pool_manager.pgbouncer_command(%L, pooler => %L); '
                '/* and put it in pgbouncer.ini */', format('SET %s = %s', setting, value), pooler)
    END;
COMMENT ON FUNCTION pooler_fix IS 'Internal: the statements that change a PgBouncer setting';

CREATE FUNCTION pooler_of(process text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(process, '^managed \d+$', 'managed');
COMMENT ON FUNCTION pooler_of IS 'Internal: one name for all processes of the managed pooler';

CREATE VIEW pooler_findings (severity, code, subject, detail, fix) AS
WITH server AS (SELECT current_setting('max_connections')::integer AS slots,
                       current_setting('max_connections')::integer * 4 / 5 AS budget),
processes AS MATERIALIZED (SELECT * FROM poolers),
pools AS (SELECT * FROM pgbouncer_pools),
users AS (SELECT * FROM pgbouncer_users),
config AS (
    SELECT pooler, jsonb_object_agg(key, value) AS settings FROM pgbouncer_config GROUP BY 1),
-- A pooler may serve other servers too. Its open connections tell; without any, the port does.
databases AS (
    SELECT d.*, coalesce(ours, port = current_setting('port')::integer) AS ours
    FROM pgbouncer_databases AS d
    LEFT JOIN (SELECT pooler, database AS name,
                      bool_or(remote_pid IN (SELECT pid FROM read_sessions())) AS ours
               FROM pgbouncer_servers WHERE remote_pid > 0 GROUP BY 1, 2) AS links
        USING (pooler, name)
    WHERE name <> 'pgbouncer'),
-- A database that has no pool yet counts as one.
sizes AS (
    SELECT d.pooler, d.name AS database, d.database AS datname, p."user",
           coalesce(d.force_user, p."user") AS rolname, d.ours, d.paused, p.cl_waiting,
           p.maxwait * interval '1 s' + p.maxwait_us * interval '1 us' AS longest_wait,
           coalesce(p.pool_mode, d.pool_mode, settings ->> 'pool_mode') AS pool_mode,
           coalesce(u.pool_size, d.pool_size) AS size,
           coalesce(u.reserve_pool_size, d.reserve_pool_size, d.reserve_pool, 0) AS reserve,
           nullif(d.max_connections, 0) AS database_cap,
           nullif(u.max_user_connections, 0) AS user_cap,
           u.pool_size IS NULL AND d.pool_size = (settings ->> 'default_pool_size')::integer
               AS has_default_size
    FROM databases AS d JOIN config USING (pooler)
    LEFT JOIN pools AS p ON (p.pooler, p.database) = (d.pooler, d.name)
    LEFT JOIN users AS u ON (u.pooler, u.name) = (p.pooler, p."user")),
-- The most connections that each pooler could open here. A size of 0 is no limit.
demand AS (
    SELECT pooler, least(sum(most) FILTER (WHERE by_database),
                         sum(most) FILTER (WHERE NOT by_database)) AS most,
           count(*) FILTER (WHERE by_database) AS databases
    FROM (SELECT pooler, grouping(database) = 0 AS by_database,
                 least(sum(coalesce(nullif(size, 0), slots) + reserve),
                       CASE grouping(database) WHEN 0 THEN min(database_cap) ELSE min(user_cap) END)
                     AS most
          FROM sizes, server WHERE ours AND pooler_of(pooler) <> 'managed'
          GROUP BY GROUPING SETS ((pooler, database), (pooler, "user"))) AS capped
    GROUP BY pooler),
all_demand AS (SELECT sum(most) AS total, sum(databases) AS all_databases FROM demand),
timeouts AS (
    SELECT pooler, rolname,
           bool_or(setting <> 'idle_session_timeout') AS ends_idle_transactions,
           min(duration) FILTER (WHERE setting = 'idle_session_timeout') AS idle_session_timeout
    FROM sizes JOIN baselines USING (rolname)
    WHERE ours AND duration > '0' AND (enforced OR NOT source ^@ 'group')
      AND setting IN ('idle_in_transaction_session_timeout', 'idle_session_timeout')
      AND coalesce(baselines.datname, sizes.datname) = sizes.datname
    GROUP BY pooler, rolname),
summary AS (
    SELECT pooler, bool_or(pool_mode <> 'session') AS multiplexes,
           count(*) FILTER (WHERE ours AND database_cap IS NULL) AS uncapped,
           count(*) FILTER (WHERE ours) AS served,
           min(rolname) FILTER (WHERE ours AND ends_idle_transactions IS NOT TRUE)
               AS unguarded_role,
           min(idle_session_timeout) AS idle_session_timeout
    FROM sizes LEFT JOIN timeouts USING (pooler, rolname) GROUP BY pooler),
facts AS (
    SELECT pooler_of(pooler) AS name, summary.*, settings, most,
           (settings ->> 'max_client_conn')::integer AS max_clients,
           (settings ->> 'server_idle_timeout')::numeric * interval '1 s' AS server_idle_timeout,
           (SELECT sum(cl_active + cl_waiting) FROM pools WHERE pools.pooler = config.pooler)
               AS clients
    FROM config LEFT JOIN summary USING (pooler) LEFT JOIN demand USING (pooler))

SELECT * FROM managed_pooler_problems()

UNION ALL
SELECT 'critical', 'pooler_unreachable', pooler,
       format('the console of pooler "%s" cannot be read: %s', pooler, error),
       'SELECT * FROM pool_manager.poolers; '
           '/* after starting it, or correcting pool_manager.pgbouncer_consoles */'
FROM processes WHERE NOT reachable AND NOT managed

UNION ALL
(SELECT DISTINCT ON (name, code) severity, code, name, format('pooler "%s" %s', name, detail),
        CASE WHEN settings ? setting THEN pooler_fix(name, setting, value)
             ELSE 'SELECT version FROM pool_manager.poolers; '
                  '/* after upgrading to 1.21 or later */' END
 FROM facts, server, all_demand, LATERAL (VALUES
     (most > 0 AND total > budget, 'warning', 'pooler_pools_too_large',
      format('may open %s connections here, and all poolers %s: above 80%% of max_connections (%s)',
             most, total, slots),
      'max_db_connections', greatest(1, floor(budget / all_databases))::text),

     (clients >= 0.8 * max_clients,
      CASE WHEN clients >= max_clients THEN 'critical' ELSE 'warning' END,
      'pooler_clients_near_limit',
      format('has %s clients and refuses any beyond max_client_conn (%s)', clients, max_clients),
      'max_client_conn', (2 * greatest(clients, max_clients))::text),

     (max_clients < 2 * slots, 'notice', 'pooler_client_limit_low',
      format('admits only %s clients, where the server alone admits %s', max_clients, slots),
      'max_client_conn', (10 * slots)::text),

     (uncapped > 0, 'notice', 'pooler_no_database_limit',
      'has no max_db_connections, so each new user adds a whole pool to the server''s load',
      'max_db_connections', greatest(1, floor(budget / all_databases))::text),

     (multiplexes AND coalesce(settings ->> 'max_prepared_statements', '0') = '0',
      'notice', 'pooler_prepared_statements_off',
      'shares connections without tracking prepared statements, so drivers that prepare will fail',
      'max_prepared_statements', '200'),

     (multiplexes AND settings ->> 'server_reset_query_always' = '1',
      'warning', 'pooler_reset_query_always',
      'runs server_reset_query after every transaction, which costs a round trip each time',
      'server_reset_query_always', '0'),

     (unguarded_role IS NOT NULL AND (settings ->> 'idle_transaction_timeout')::numeric = 0,
      'notice', 'pooler_no_idle_transaction_timeout',
      format('has no idle_transaction_timeout and role "%s" has none on the server, so stalled '
             'clients can take the whole pool', unguarded_role),
      'idle_transaction_timeout', '60'),

     (idle_session_timeout IS NOT NULL
          AND (server_idle_timeout = '0' OR server_idle_timeout >= idle_session_timeout),
      'warning', 'pooler_idle_timeouts_conflict',
      format('keeps idle connections past the server''s idle_session_timeout (%s), and may hand a '
             'client one that is being ended', format_age(idle_session_timeout)),
      'server_idle_timeout', round(extract(epoch FROM idle_session_timeout) / 2, 3)::float8::text),

     (settings ->> 'auth_type' IN ('any', 'trust', 'plain', 'md5'),
      CASE settings ->> 'auth_type' WHEN 'md5' THEN 'notice' ELSE 'warning' END,
      'pooler_weak_authentication',
      format('has auth_type %s, which %s; each user, the console''s too, needs a SCRAM secret or a '
             'password in auth_file before the change', settings ->> 'auth_type',
             CASE settings ->> 'auth_type' WHEN 'md5' THEN 'still accepts MD5 hashes'
                  WHEN 'plain' THEN 'sends passwords as they are' ELSE 'asks for no password' END),
      'auth_type', 'scram-sha-256')
 ) AS checks (found, severity, code, detail, setting, value)
 WHERE found ORDER BY name, code, severity_rank(severity) DESC)

UNION ALL
-- A short queue is how a pool works. A larger pool helps only while the server has room to spare.
SELECT CASE WHEN longest_wait >= '10 s' THEN 'critical' WHEN longest_wait >= '1 s' THEN 'warning'
            ELSE 'notice' END,
       'pooler_clients_waiting', name,
       format('pooler "%s" has kept %s of "%s" waiting for database "%s" for up to %s; %s', name,
              counted(waiting, 'client'), "user", database, format_age(longest_wait),
              CASE WHEN paused THEN 'it is paused' ELSE 'the pool size is ' || size END),
       CASE WHEN paused
            THEN format('SELECT pool_manager.pgbouncer_command(''RESUME'', %L, %L);',
                        database, name)
            WHEN name = 'managed' AND (rolname, datname) IN (
                SELECT rolname, datname FROM managed_pools WHERE NOT automatic)
            THEN role_fix(rolname, 'pool_manager.pool_size', 'auto', datname)
            WHEN name <> 'managed' AND has_default_size AND larger > size
                 AND (SELECT sum(active) - 1 FROM connections) <= (SELECT 2 * cores FROM cores())
            THEN pooler_fix(name, 'default_pool_size', larger::text)
            ELSE format('SELECT recommended, reason FROM pool_manager.pool_sizes '
                        'WHERE rolname = %L;', rolname) END
FROM (SELECT pooler_of(pooler) AS name, database, datname, "user", rolname, sum(size) AS size,
             sum(cl_waiting) AS waiting, max(longest_wait) AS longest_wait,
             bool_or(paused = 1) AS paused, bool_and(has_default_size) AS has_default_size
      FROM sizes WHERE cl_waiting > 0 GROUP BY 1, 2, 3, 4, 5) AS queues,
     server, LATERAL least(size + waiting, 4 * size, budget) AS larger;
COMMENT ON VIEW pooler_findings IS
    'Internal: findings about PgBouncer, from its live configuration';
