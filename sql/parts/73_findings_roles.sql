
CREATE VIEW role_findings (severity, code, subject, detail, fix) AS
WITH settings AS (SELECT * FROM baselines),
orders (shorter, longer) AS (VALUES
    ('lock_timeout', 'statement_timeout'),
    ('statement_timeout', 'pool_manager.transaction_timeout'),
    ('idle_in_transaction_session_timeout', 'pool_manager.transaction_timeout')),
-- A 0 on the role or its group is a choice; one in postgresql.conf is the lack of a timeout.
-- Settings for single databases cover a role if they do so wherever it has connected.
used AS (SELECT rolname, datname FROM totals),
covered AS (
    SELECT rolname,
           bool_or(setting = 'statement_timeout' AND datname IS NULL)
               OR count(datname) FILTER (WHERE setting = 'statement_timeout')
                  >= greatest(count(*) FILTER (WHERE setting = 'used'), 1) AS statement,
           bool_or(setting = 'idle_in_transaction_session_timeout' AND datname IS NULL)
               OR count(datname) FILTER (WHERE setting = 'idle_in_transaction_session_timeout')
                  >= greatest(count(*) FILTER (WHERE setting = 'used'), 1) AS idle,
           bool_or(setting = 'pool_manager.baseline' AND value = 'exempt') AS exempt,
           max(duration) FILTER (WHERE setting = 'lock_timeout') AS lock
    FROM (SELECT rolname, datname, setting, value, duration FROM settings
          WHERE (value <> '0' OR source ^@ 'role' OR source ^@ 'group')
            AND (datname IS NULL OR (rolname, datname) IN (TABLE used))
          UNION ALL
          SELECT rolname, NULL, 'used', NULL, NULL FROM used
          UNION ALL
          SELECT rolname, NULL, 'login', NULL, NULL FROM pg_roles
          WHERE rolcanlogin AND NOT rolsuper AND NOT rolreplication) AS facts
    GROUP BY rolname HAVING bool_or(setting = 'login')),
-- One quick pass leaves few roles to look at closely.
suspects AS (
    SELECT rolname FROM settings WHERE duration > '0' GROUP BY rolname
    HAVING max(duration) FILTER (WHERE setting = 'lock_timeout')
           >= min(duration) FILTER (WHERE setting = 'statement_timeout')
        OR max(duration) FILTER (WHERE setting IN ('statement_timeout',
                                                   'idle_in_transaction_session_timeout'))
           >= min(duration) FILTER (WHERE setting = 'pool_manager.transaction_timeout')),
-- Each pair of timeouts as it stands for a role, and in each database where one of them differs.
pairs AS (
    SELECT rolname, datname, shorter, longer,
           coalesce(short, max(short) FILTER (WHERE datname IS NULL) OVER role) AS short,
           coalesce(long, max(long) FILTER (WHERE datname IS NULL) OVER role) AS long,
           shared_source
    FROM (SELECT rolname, datname, shorter, longer,
                 max(duration) FILTER (WHERE setting = shorter) AS short,
                 max(duration) FILTER (WHERE setting = longer) AS long,
                 CASE WHEN count(*) = 2 AND min(source) = max(source) THEN min(source)
                      ELSE '' END AS shared_source
          FROM settings JOIN orders ON setting IN (shorter, longer)
          WHERE rolname IN (TABLE suspects)
          GROUP BY rolname, datname, shorter, longer) AS stated
    WINDOW role AS (PARTITION BY rolname, shorter, longer))

SELECT 'notice', 'role_without_timeouts', rolname::text,
       format('login role "%s" has no %s, so one stuck session can hold its locks for ever',
              rolname,
              concat_ws(' and no ', CASE WHEN NOT statement THEN 'statement_timeout' END,
                        CASE WHEN NOT idle THEN 'idle_in_transaction_session_timeout' END)),
       CASE WHEN statement THEN role_fix(rolname, 'idle_in_transaction_session_timeout', '30s')
            WHEN idle THEN role_fix(rolname, 'statement_timeout', format_timeout(
                least(greatest(5000, extract(epoch FROM lock) * 2000), 2e9)::integer))
            ELSE format('SELECT pool_manager.set_baseline(%L);', rolname) END
           || ' /* see preview_baseline first */'
FROM covered WHERE NOT exempt AND NOT (statement AND idle)

UNION ALL
-- A pair that comes from one group or from the server is reported there, not for each role.
SELECT DISTINCT 'warning', 'timeouts_out_of_order',
       CASE WHEN of_server THEN 'server' ELSE rolname END,
       format('%s (%s) of %s is not below its %s (%s), so it never fires',
              shorter, format_age(short),
              CASE WHEN of_server THEN 'the server'
                   ELSE format('role "%s"%s', rolname, ' in database "' || datname || '"') END,
              longer, format_age(long)),
       CASE WHEN of_server THEN system_fix(shorter, half)
            ELSE role_fix(rolname, shorter, half, datname) END
FROM pairs,
     LATERAL (SELECT shared_source ^@ 'postgresql' AS of_server,
                     format_timeout(greatest(1, extract(epoch FROM long) * 500)::integer) AS half)
         AS advice
WHERE long > '0' AND short >= long AND NOT shared_source ^@ 'group'

UNION ALL
-- PostgreSQL gives a member none of its groups' settings. Under `enforce` we pass on the timeouts.
SELECT 'warning', 'group_settings_unused', name,
       format('the timeouts of group "%s" (%s) do nothing for %s, because it is not enforced',
              name, string_agg(DISTINCT setting, ', '), counted(count(DISTINCT rolname), 'member')),
       role_fix(name, 'pool_manager.baseline', 'enforce')
FROM (SELECT rolname, setting, source,
             bool_or(setting = 'pool_manager.baseline' AND
                     (value <> 'observe' OR source ^@ 'role' OR source ^@ 'group'))
                 OVER (PARTITION BY rolname) AS decided
      FROM settings
      WHERE setting = 'pool_manager.baseline'
         OR (NOT enforced AND source ^@ 'group' AND duration > '0')) AS members,
     LATERAL (SELECT split_part(substr(source, 8) || ' in database "', '" in database "', 1)::name)
         AS source_group (name)
WHERE NOT decided AND NOT setting ^@ 'pool_manager.'
GROUP BY name

UNION ALL
SELECT 'notice', 'group_settings_unused', rolname,
       format('%s on group "%s" reaches none of its members; set it on those that need it',
              name, rolname),
       format('ALTER ROLE %I%s RESET %I;', rolname, ' IN DATABASE ' || quote_ident(datname), name)
FROM pg_db_role_setting JOIN pg_roles ON pg_roles.oid = setrole
     LEFT JOIN pg_database ON pg_database.oid = setdatabase,
     unnest(setconfig) AS entry, split_part(entry, '=', 1) AS name
WHERE NOT rolcanlogin AND setrole IN (SELECT roleid FROM pg_auth_members)
  AND NOT name ^@ 'pool_manager.' AND name <> 'transaction_timeout'
  AND name NOT IN (SELECT setting FROM profiles);
COMMENT ON VIEW role_findings IS 'Internal: findings about role settings';
