-- The cost puts it after the query's own conditions, so that rows they discard do not count as shown.
CREATE FUNCTION note_shown(slot integer, pid integer, transaction_token bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'pool_manager_note_shown' LANGUAGE C COST 200;
COMMENT ON FUNCTION note_shown IS 'Internal: remembers a transaction for cancel and terminate';

CREATE FUNCTION read_sessions(
    OUT slot integer, OUT pid integer, OUT rolname name, OUT datname name, OUT application_name text,
    OUT client_addr inet, OUT client_port integer, OUT state text, OUT wait_event_type text,
    OUT wait_event text, OUT backend_start timestamptz, OUT transaction_age interval,
    OUT statement_age interval, OUT idle_for interval, OUT queued_for interval,
    OUT xmin_age integer, OUT transaction_token bigint, OUT query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_sessions' LANGUAGE C;
COMMENT ON FUNCTION read_sessions IS 'Internal: the rows of the sessions view';

-- The next four are costly. They are stable, so that the planner drops the call from a query that
-- does not ask for the column.
CREATE FUNCTION session_memory(pid integer) RETURNS bigint
    AS 'MODULE_PATHNAME', 'pool_manager_session_memory' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION session_memory IS 'Internal: the private resident memory of a session';

CREATE FUNCTION session_pooler(pid integer) RETURNS text
    AS 'MODULE_PATHNAME', 'pool_manager_session_pooler' LANGUAGE C STABLE;
COMMENT ON FUNCTION session_pooler IS 'Internal: the pooler that has linked a client to a session';

CREATE FUNCTION real_client_addr(pid integer, direct inet) RETURNS inet
    AS 'MODULE_PATHNAME', 'pool_manager_real_client_addr' LANGUAGE C STABLE;
COMMENT ON FUNCTION real_client_addr IS 'Internal: the address of that client, or else the direct one';

CREATE FUNCTION real_client_port(pid integer, direct integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'pool_manager_real_client_port' LANGUAGE C STABLE;
COMMENT ON FUNCTION real_client_port IS 'Internal: the port of that client, or else the direct one';

CREATE VIEW sessions AS
SELECT pid, rolname, datname, application_name, real_client_addr(pid, client_addr) AS client_addr,
       real_client_port(pid, client_port) AS client_port, session_pooler(pid) AS pooler, state,
       wait_event_type, wait_event, backend_start, transaction_age, statement_age, idle_for,
       queued_for, xmin_age, session_memory(pid) AS memory_bytes, transaction_token, query
FROM read_sessions() WHERE note_shown(slot, pid, transaction_token);
COMMENT ON VIEW sessions IS 'One row for each client session';

CREATE FUNCTION read_connections(
    OUT rolname name, OUT datname name, OUT application_name text, OUT total integer,
    OUT active integer, OUT idle integer, OUT idle_in_transaction integer,
    OUT waiting_for_lock integer, OUT oldest_transaction interval)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_connections' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_connections IS 'Internal: the rows of the connections view';

CREATE VIEW connections AS SELECT * FROM read_connections();
COMMENT ON VIEW connections IS 'Sessions by role, database and application';

CREATE FUNCTION read_idle_in_transaction(
    OUT slot integer, OUT pid integer, OUT rolname name, OUT datname name, OUT application_name text,
    OUT client_addr inet, OUT client_port integer, OUT state text, OUT idle_for interval,
    OUT transaction_age interval, OUT xmin_age integer, OUT blocked_sessions integer,
    OUT severity text, OUT reason text, OUT transaction_token bigint, OUT query text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_idle_in_transaction' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_idle_in_transaction IS
    'Internal: the rows of the idle_in_transaction view';

CREATE VIEW idle_in_transaction AS
SELECT pid, rolname, datname, application_name, real_client_addr(pid, client_addr) AS client_addr,
       real_client_port(pid, client_port) AS client_port, session_pooler(pid) AS pooler, state, idle_for,
       transaction_age, xmin_age, blocked_sessions, severity, reason, transaction_token, query
FROM read_idle_in_transaction() WHERE note_shown(slot, pid, transaction_token);
COMMENT ON VIEW idle_in_transaction IS 'Open transactions waiting on their client, worst first';

CREATE FUNCTION read_blocking(
    OUT slot integer, OUT root_slot integer, OUT transaction_token bigint,
    OUT pid integer, OUT rolname name, OUT datname name, OUT waiting_for interval,
    OUT locktype text, OUT mode text, OUT relation oid, OUT blocked_by integer[],
    OUT root_pid integer, OUT depth integer, OUT root_rolname name, OUT root_state text,
    OUT root_transaction_token bigint, OUT root_xid xid)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_blocking' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_blocking IS 'Internal: the rows of the blocking view';

CREATE VIEW blocking AS
SELECT pid, rolname, datname, waiting_for, locktype, mode, relation, blocked_by, root_pid, depth,
       root_rolname, root_state, root_transaction_token,
       CASE WHEN root_xid IS NOT NULL
            THEN (SELECT gid FROM pg_catalog.pg_prepared_xact() WHERE transaction = root_xid)
       END AS root_gid
FROM read_blocking()
WHERE note_shown(slot, pid, transaction_token) AND note_shown(root_slot, root_pid, root_transaction_token);
COMMENT ON VIEW blocking IS 'Sessions waiting for a lock, each with the root of its chain';

CREATE FUNCTION read_totals(
    OUT datname name, OUT rolname name, OUT sessions integer, OUT logins bigint,
    OUT refused bigint, OUT transactions bigint, OUT rollbacks bigint, OUT statements bigint,
    OUT hold_time interval, OUT idle_in_transaction_time interval, OUT queue_time interval,
    OUT stats_reset timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_totals' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_totals IS 'Internal: the rows of the totals view';

CREATE VIEW totals AS SELECT * FROM read_totals();
COMMENT ON VIEW totals IS
    'Exact running totals by database and role; the row without names holds all others';

CREATE FUNCTION reset_stats() RETURNS void
    AS 'MODULE_PATHNAME', 'pool_manager_reset_stats' LANGUAGE C;
COMMENT ON FUNCTION reset_stats IS 'Forgets all totals, measurements, history and events';

GRANT SELECT ON sessions, connections, idle_in_transaction, blocking, totals TO PUBLIC;
REVOKE ALL ON FUNCTION reset_stats FROM PUBLIC;

