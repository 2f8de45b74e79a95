CREATE FUNCTION read_managed_pooler(
    OUT process integer, OUT pid integer, OUT state text, OUT port integer, OUT version text,
    OUT failures integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pool_manager_managed_pooler' LANGUAGE C;
COMMENT ON FUNCTION read_managed_pooler() IS 'Internal: the rows of the managed_pooler view';

CREATE VIEW managed_pooler AS SELECT * FROM read_managed_pooler();
COMMENT ON VIEW managed_pooler IS 'Each PgBouncer process that the server runs';

CREATE FUNCTION read_managed_pools(
    OUT datid oid, OUT roleid oid, OUT pool_mode text, OUT pool_size integer,
    OUT reserve integer, OUT automatic boolean, OUT in_use boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pool_manager_managed_pools' LANGUAGE C;
COMMENT ON FUNCTION read_managed_pools() IS 'Internal: the rows of the managed_pools view';

CREATE VIEW managed_pools AS
SELECT d.datname, r.rolname, p.pool_mode, p.pool_size, p.reserve, p.automatic, p.in_use
FROM read_managed_pools() p
JOIN pg_catalog.pg_database d ON d.oid = p.datid
JOIN pg_catalog.pg_roles r ON r.oid = p.roleid;
COMMENT ON VIEW managed_pools IS
    'Each role and database that may use the managed pooler, with the mode and size in force';

CREATE FUNCTION pgbouncer_ini(
    listen_port integer DEFAULT 6432, auth_file text DEFAULT 'userlist.txt',
    version text DEFAULT '1.18', listen_addr text DEFAULT 'localhost', host text DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'pool_manager_pgbouncer_ini' LANGUAGE C;
COMMENT ON FUNCTION pgbouncer_ini(integer, text, text, text, text) IS
    'A sized configuration file for a PgBouncer that you run yourself';

REVOKE ALL ON FUNCTION read_managed_pooler(), read_managed_pools(),
    pgbouncer_ini(integer, text, text, text, text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION read_managed_pooler(), read_managed_pools(),
    pgbouncer_ini(integer, text, text, text, text) TO pg_monitor;
GRANT SELECT ON managed_pooler, managed_pools TO pg_monitor;
