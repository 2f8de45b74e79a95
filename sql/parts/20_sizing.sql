CREATE FUNCTION cores()
RETURNS TABLE (cores float8, source text)
AS 'MODULE_PATHNAME', 'pool_manager_cores' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION cores() IS
    'The cores that sizing counts on, and where that number came from';

CREATE FUNCTION read_pool_sizes()
RETURNS TABLE (
    datname name, rolname name, recommended integer, current integer,
    transactions_per_second float8, hold_time interval, confidence text, reason text,
    bottleneck text, peak_at timestamptz, cpu_time interval, run_queue_time interval,
    io_time interval, lock_time interval, other_wait_time interval, client_time interval)
AS 'MODULE_PATHNAME', 'pool_manager_read_pool_sizes' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION read_pool_sizes() IS 'Internal: the rows of the pool_sizes view';

CREATE VIEW pool_sizes AS SELECT * FROM read_pool_sizes();
COMMENT ON VIEW pool_sizes IS
    'The recommended size of each pool, from its busiest stretch of the last week';

CREATE FUNCTION recommend_pool_size(
    role name, instances integer DEFAULT 1, database name DEFAULT NULL,
    lookback interval DEFAULT '7 days')
RETURNS TABLE (total integer, per_instance integer, confidence text, reason text, datname name)
AS 'MODULE_PATHNAME', 'pool_manager_recommend_pool_size' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION recommend_pool_size(name, integer, name, interval) IS
    'The connections that a role needs, in all and for each application instance';

CREATE FUNCTION plan_pool_size(
    transactions_per_second float8, hold_time interval, instances integer DEFAULT 1,
    cpu_time interval DEFAULT NULL)
RETURNS TABLE (total integer, per_instance integer, confidence text, reason text)
AS 'MODULE_PATHNAME', 'pool_manager_plan_pool_size' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION plan_pool_size(float8, interval, integer, interval) IS
    'The connections that a load would need which does not exist yet';

GRANT SELECT ON pool_sizes TO PUBLIC;
