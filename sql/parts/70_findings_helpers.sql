
-- What the findings share. Each area has a view of (severity, code, subject, detail, fix), and
-- `findings` is their union. Names enter a fix only through %I or %L, and never in a comment.

CREATE FUNCTION recent_logins(OUT at timestamptz, OUT rolname name, OUT application_name text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_recent_logins' LANGUAGE C;
COMMENT ON FUNCTION recent_logins IS 'Internal: the last 2048 logins';

CREATE FUNCTION server_facts(
    OUT memory bigint, OUT shared_buffers bigint, OUT work_mem bigint, OUT keepalive_idle interval)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_server_facts' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION server_facts IS 'Internal: memory in bytes, and defaults before role settings';

CREATE FUNCTION format_age(age interval) RETURNS text
    AS 'MODULE_PATHNAME', 'pool_manager_format_age' LANGUAGE C IMMUTABLE STRICT;
COMMENT ON FUNCTION format_age IS 'Internal: a measured time, rounded for reading';

CREATE FUNCTION counted(amount numeric, noun text) RETURNS text LANGUAGE sql STABLE
RETURN amount || ' ' || noun || CASE amount WHEN 1 THEN '' ELSE 's' END;
COMMENT ON FUNCTION counted IS 'Internal: "1 session", "2 sessions"';

CREATE FUNCTION system_fix(setting text, value text) RETURNS text LANGUAGE sql STABLE
RETURN format('ALTER SYSTEM SET %s = %L; SELECT pg_reload_conf();', setting, value);
COMMENT ON FUNCTION system_fix IS 'Internal: the statements that change a server setting';

CREATE FUNCTION role_fix(role name, setting text, value text, database name DEFAULT NULL)
RETURNS text LANGUAGE sql STABLE
RETURN format('ALTER ROLE %I%s SET %s = %L;',
              role, ' IN DATABASE ' || quote_ident(database), setting, value);
COMMENT ON FUNCTION role_fix IS 'Internal: the statement that changes a role setting';

CREATE FUNCTION shed_idle_fix(role name, sessions bigint, database name DEFAULT NULL) RETURNS text
LANGUAGE sql STABLE
RETURN format('SELECT pool_manager.terminate(pid, transaction_token) FROM (SELECT pid, '
              'transaction_token FROM pool_manager.sessions WHERE rolname = %L%s AND state = '
              '''idle'' ORDER BY idle_for DESC LIMIT %s) AS oldest;',
              role, ' AND datname = ' || quote_literal(database), sessions);
COMMENT ON FUNCTION shed_idle_fix IS 'Internal: the statement that ends the longest idle sessions';

-- cancel() and terminate() leave exempt roles alone.
CREATE FUNCTION signal_fix(action text, pid integer, token bigint, exempt boolean) RETURNS text
LANGUAGE sql STABLE
RETURN CASE WHEN exempt
            THEN format('SELECT pg_%s_backend(%s); /* its role is exempt: make sure that it may be '
                        'stopped */', action, pid)
            ELSE format('SELECT pool_manager.%s(%s, %s);', action, pid, token) END;
COMMENT ON FUNCTION signal_fix IS 'Internal: the statement that cancels or terminates a session';

CREATE FUNCTION severity_rank(severity text) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN array_position(ARRAY['notice', 'warning', 'critical'], severity);
COMMENT ON FUNCTION severity_rank IS 'Internal: 1 for notice, 2 for warning, 3 for critical';

REVOKE ALL ON FUNCTION recent_logins, server_facts FROM PUBLIC;
GRANT EXECUTE ON FUNCTION recent_logins, server_facts TO pg_monitor;
