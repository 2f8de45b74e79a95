
CREATE VIEW login_findings (severity, code, subject, detail, fix) AS
WITH logins AS (
    SELECT *, count(*) OVER (PARTITION BY rolname ORDER BY at RANGE '10 s' PRECEDING) AS burst,
              count(*) OVER (PARTITION BY rolname ORDER BY at RANGE '1 s' PRECEDING) AS per_second
    FROM recent_logins() WHERE at > clock_timestamp() - interval '5 min'),
roles AS (
    SELECT rolname, count(*) AS total, max(burst) AS burst, max(per_second) AS per_second,
           count(*) FILTER (WHERE at > clock_timestamp() - interval '1 min') AS last_minute,
           mode() WITHIN GROUP (ORDER BY application_name) AS application_name
    FROM logins GROUP BY rolname HAVING count(*) >= 60),
pooler AS (SELECT current_setting('pool_manager.pooler_port') AS port)
SELECT severity, code, rolname::text,
       format('role "%s", mostly as application "%s", %s; each login starts a server process, '
              'which a pooler avoids', rolname, application_name, symptom),
       concat_ws(' ', role_fix(rolname, 'pool_manager.pool_mode', 'transaction'),
                 CASE port WHEN '0' THEN system_fix('pool_manager.pooler_port', '6432') END,
                 format('/* %sthen connect it to port %s */',
                        CASE port WHEN '0' THEN 'PgBouncer must be installed, and the port free; ' END,
                        coalesce(nullif(port, '0'), '6432')))
FROM pooler, roles,
     LATERAL (SELECT last_minute - count(*) AS gone FROM read_sessions() AS open
              WHERE open.rolname = roles.rolname
                AND backend_start > clock_timestamp() - interval '1 min') AS closed,
     LATERAL (VALUES
         -- A steady rate is churn: a storm has most of its logins in one burst.
         -- When the record is full after a few seconds, it cannot tell the two apart; history can.
         (burst >= 100 AND burst >= greatest(total, (
              SELECT sum(h.logins) FROM read_history(now() - interval '1 min') AS h
              WHERE h.rolname = roles.rolname)) / 2, 'warning', 'connection_storm',
          format('logged in %s times within 10 seconds, at up to %s a second', burst, per_second)),
         (gone >= 60, CASE WHEN gone >= 600 THEN 'warning' ELSE 'notice' END, 'connection_churn',
          format('opened and closed at least %s connections in the last minute', gone))
     ) AS kinds (found, severity, code, symptom)
WHERE found AND rolname IN (SELECT rolname FROM pg_roles);
COMMENT ON VIEW login_findings IS 'Internal: findings about the rate of logins';
