CREATE FUNCTION read_status(
    OUT enabled boolean, OUT worker_pid integer, OUT sample_age interval,
    OUT max_connections integer, OUT sessions integer, OUT authenticating integer,
    OUT unused_reservations integer, OUT free_slots integer)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_status' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION read_status IS 'Internal: the row of the status view';

CREATE VIEW status AS
SELECT status.*, cores, source AS cores_source FROM read_status() AS status, cores();
COMMENT ON VIEW status IS 'The worker, the connection slots and the cores of this server';

GRANT SELECT ON status TO PUBLIC;

