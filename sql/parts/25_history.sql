CREATE FUNCTION read_history(since timestamptz DEFAULT '-infinity')
RETURNS TABLE (
    at timestamptz, datname name, rolname name, width interval, observed interval,
    transactions bigint, transactions_per_second float8, statements bigint,
    hold_time interval, client_time interval, logins bigint, refusals bigint,
    sessions float8, peak_sessions integer, active float8, idle float8,
    idle_in_transaction float8, lock_waiting float8, queued float8, queue_time interval,
    wait_p50 interval, wait_p95 interval, wait_p99 interval,
    pooler_waiting float8, pooler_longest_wait interval)
AS 'MODULE_PATHNAME', 'pool_manager_read_history' LANGUAGE C STRICT;
COMMENT ON FUNCTION read_history(timestamptz) IS
    'The rows of the history view whose buckets end after a given time';

CREATE VIEW history AS SELECT * FROM read_history();
COMMENT ON VIEW history IS
    'Activity of each pool, by 10 seconds for an hour and by 30 minutes for a week';

CREATE FUNCTION read_slot_shortages()
RETURNS TABLE (
    at timestamptz, in_use integer, datname name, rolname name, application_name text,
    sessions integer, active integer, idle integer, idle_in_transaction integer)
AS 'MODULE_PATHNAME', 'pool_manager_read_slot_shortages' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION read_slot_shortages() IS 'Internal: the rows of the slot_shortages view';

CREATE VIEW slot_shortages AS SELECT * FROM read_slot_shortages();
COMMENT ON VIEW slot_shortages IS
    'Who held the connection slots each time they ran out';

GRANT SELECT ON history, slot_shortages TO PUBLIC;
