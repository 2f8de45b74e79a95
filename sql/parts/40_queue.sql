CREATE FUNCTION read_queues(
    OUT rolname name, OUT datname name, OUT max_active integer, OUT running integer,
    OUT waiting integer, OUT longest_wait interval, OUT waited bigint, OUT timed_out bigint,
    OUT wait_time interval, OUT wait_p50 interval, OUT wait_p95 interval, OUT wait_p99 interval,
    OUT lent bigint, OUT over_limit bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_queues' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION read_queues IS 'Internal: the rows of the queues view';

CREATE VIEW queues AS SELECT * FROM read_queues();
COMMENT ON VIEW queues IS 'Each role or group with max_active: who runs, who waits, and how long';

GRANT SELECT ON queues TO PUBLIC;
