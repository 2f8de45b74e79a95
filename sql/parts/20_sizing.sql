-- Pool sizes

CREATE FUNCTION pool_manager.cores()
RETURNS TABLE (cores float8, source text)
AS 'MODULE_PATHNAME', 'pool_manager_cores' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION pool_manager.cores() IS
    'the cores that sizing counts on, and where that number came from';

CREATE FUNCTION pool_manager.read_pool_sizes()
RETURNS TABLE (
    datname name, rolname name, recommended integer, current integer,
    transactions_per_second float8, hold_time interval, confidence text, reason text,
    bottleneck text, peak_at timestamptz, cpu_time interval, run_queue_time interval,
    io_time interval, lock_time interval, other_wait_time interval, client_time interval)
AS 'MODULE_PATHNAME', 'pool_manager_read_pool_sizes' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION pool_manager.read_pool_sizes() IS 'the rows of the pool_sizes view';

CREATE VIEW pool_manager.pool_sizes AS SELECT * FROM pool_manager.read_pool_sizes();
COMMENT ON VIEW pool_manager.pool_sizes IS
    'the recommended size of each pool, from its busiest stretch of the last week';

CREATE FUNCTION pool_manager.recommend_pool_size(
    role name, instances integer DEFAULT 1, database name DEFAULT NULL,
    lookback interval DEFAULT '7 days')
RETURNS TABLE (total integer, per_instance integer, confidence text, reason text, datname name)
AS 'MODULE_PATHNAME', 'pool_manager_recommend_pool_size' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION pool_manager.recommend_pool_size(name, integer, name, interval) IS
    'the connections that a role needs, in all and for each application instance';

CREATE FUNCTION pool_manager.plan_pool_size(
    transactions_per_second float8, hold_time interval, instances integer DEFAULT 1,
    cpu_time interval DEFAULT NULL)
RETURNS TABLE (total integer, per_instance integer, confidence text, reason text)
AS 'MODULE_PATHNAME', 'pool_manager_plan_pool_size' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION pool_manager.plan_pool_size(float8, interval, integer, interval) IS
    'the connections that a load would need which does not exist yet';

GRANT EXECUTE ON FUNCTION
    pool_manager.cores(),
    pool_manager.read_pool_sizes(),
    pool_manager.recommend_pool_size(name, integer, name, interval),
    pool_manager.plan_pool_size(float8, interval, integer, interval)
TO PUBLIC;
GRANT SELECT ON pool_manager.pool_sizes TO PUBLIC;
