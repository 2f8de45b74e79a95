
-- PgBouncer's console. Columns are matched by name: one that a version lacks is NULL.

CREATE FUNCTION pgbouncer_show(subject text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pool_manager_pgbouncer_show' LANGUAGE C STRICT ROWS 20;
COMMENT ON FUNCTION pgbouncer_show IS
    'A SHOW command''s rows from every pooler, in the columns that the caller names';

CREATE FUNCTION read_poolers(
    OUT pooler text, OUT managed boolean, OUT reachable boolean, OUT version text, OUT error text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_poolers' LANGUAGE C ROWS 2;
COMMENT ON FUNCTION read_poolers IS 'Internal: the rows of the poolers view';

CREATE VIEW poolers AS SELECT * FROM read_poolers();
COMMENT ON VIEW poolers IS 'Each PgBouncer that is watched, and whether its console answers';

CREATE VIEW pgbouncer_pools AS
SELECT * FROM pgbouncer_show('pools') AS pools(
    pooler text, database text, "user" text, cl_active integer, cl_waiting integer,
    cl_active_cancel_req integer, cl_waiting_cancel_req integer, sv_active integer,
    sv_active_cancel integer, sv_being_canceled integer, sv_idle integer, sv_used integer,
    sv_tested integer, sv_login integer, maxwait integer, maxwait_us integer, pool_mode text,
    load_balance_hosts text);
COMMENT ON VIEW pgbouncer_pools IS 'SHOW POOLS of every pooler';

CREATE VIEW pgbouncer_stats AS
SELECT * FROM pgbouncer_show('stats') AS stats(
    pooler text, database text, total_server_assignment_count numeric, total_xact_count numeric,
    total_query_count numeric, total_received numeric, total_sent numeric, total_xact_time numeric,
    total_query_time numeric, total_wait_time numeric, total_client_parse_count numeric,
    total_server_parse_count numeric, total_bind_count numeric, avg_server_assignment_count numeric,
    avg_xact_count numeric, avg_query_count numeric, avg_recv numeric, avg_sent numeric,
    avg_xact_time numeric, avg_query_time numeric, avg_wait_time numeric,
    avg_client_parse_count numeric, avg_server_parse_count numeric, avg_bind_count numeric);
COMMENT ON VIEW pgbouncer_stats IS 'SHOW STATS of every pooler';

CREATE VIEW pgbouncer_clients AS
SELECT * FROM pgbouncer_show('clients') AS clients(
    pooler text, type text, "user" text, database text, replication text, state text, addr text,
    port integer, local_addr text, local_port integer, connect_time text, request_time text,
    wait integer, wait_us integer, close_needed integer, ptr text, link text, remote_pid integer,
    tls text, application_name text, prepared_statements integer, id bigint);
COMMENT ON VIEW pgbouncer_clients IS 'SHOW CLIENTS of every pooler';

CREATE VIEW pgbouncer_servers AS
SELECT * FROM pgbouncer_show('servers') AS servers(
    pooler text, type text, "user" text, database text, replication text, state text, addr text,
    port integer, local_addr text, local_port integer, connect_time text, request_time text,
    wait integer, wait_us integer, close_needed integer, ptr text, link text, remote_pid integer,
    tls text, application_name text, prepared_statements integer, id bigint);
COMMENT ON VIEW pgbouncer_servers IS 'SHOW SERVERS of every pooler';

-- reserve_pool became reserve_pool_size in 1.24.
CREATE VIEW pgbouncer_databases AS
SELECT * FROM pgbouncer_show('databases') AS databases(
    pooler text, name text, host text, port integer, database text, force_user text,
    pool_size integer, min_pool_size integer, reserve_pool integer, reserve_pool_size integer,
    server_lifetime bigint, pool_mode text, load_balance_hosts text, max_connections integer,
    current_connections integer, max_client_connections integer, current_client_connections integer,
    paused integer, disabled integer);
COMMENT ON VIEW pgbouncer_databases IS 'SHOW DATABASES of every pooler';

CREATE VIEW pgbouncer_users AS
SELECT * FROM pgbouncer_show('users') AS users(
    pooler text, name text, pool_size integer, reserve_pool_size integer, pool_mode text,
    max_user_connections integer, current_connections integer, max_user_client_connections integer,
    current_client_connections integer);
COMMENT ON VIEW pgbouncer_users IS 'SHOW USERS of every pooler';

CREATE VIEW pgbouncer_config AS
SELECT * FROM pgbouncer_show('config') AS config(
    pooler text, key text, value text, "default" text, changeable text);
COMMENT ON VIEW pgbouncer_config IS 'SHOW CONFIG of every pooler';

CREATE FUNCTION pgbouncer_command(
    command text, database text DEFAULT NULL, pooler text DEFAULT NULL,
    timeout interval DEFAULT '30s')
RETURNS TABLE (pooler_name text, sent text)
AS 'MODULE_PATHNAME', 'pool_manager_pgbouncer_command' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION pgbouncer_command IS
    'Runs PAUSE, RESUME, RELOAD, RECONNECT, KILL, WAIT_CLOSE or SET on a pooler';

REVOKE ALL ON FUNCTION pgbouncer_show, read_poolers, pgbouncer_command FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pgbouncer_show, read_poolers TO pg_monitor;
GRANT SELECT ON poolers, pgbouncer_pools, pgbouncer_stats, pgbouncer_clients, pgbouncer_servers,
    pgbouncer_databases, pgbouncer_users, pgbouncer_config TO pg_monitor;
