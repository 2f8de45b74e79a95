CREATE FUNCTION read_pooling_readiness(
    OUT rolname name, OUT application_name text, OUT feature text, OUT count bigint,
    OUT example text, OUT subject text, OUT replacement text, OUT can_follow boolean,
    OUT first_at timestamptz, OUT last_at timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_pooling_readiness' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_pooling_readiness IS 'Internal: the rows of the pooling_readiness view';

CREATE FUNCTION unrecorded_session_state() RETURNS bigint
    AS 'MODULE_PATHNAME', 'pool_manager_unrecorded_session_state' LANGUAGE C;
COMMENT ON FUNCTION unrecorded_session_state IS
    'Internal: uses of session state that pooling_readiness had no room for';

CREATE VIEW pooling_readiness AS
SELECT *,
       CASE WHEN NOT bool_and(can_follow) OVER (PARTITION BY rolname) THEN 'not ready'
            WHEN unrecorded_session_state() > 0 THEN 'unknown'
            ELSE 'needs carried settings' END AS verdict
FROM read_pooling_readiness()
ORDER BY rolname, application_name, feature;
COMMENT ON VIEW pooling_readiness IS
    'Session state that transaction pooling would break, by role and application, with the role''s verdict';

CREATE VIEW pooling_verdicts AS
WITH used AS (
    SELECT rolname, verdict, string_agg(DISTINCT feature, ', ' ORDER BY feature) AS features
    FROM pooling_readiness GROUP BY rolname, verdict
), observed AS (
    SELECT rolname, sum(transactions)::bigint AS transactions, min(stats_reset) AS since
    FROM totals WHERE rolname IS NOT NULL GROUP BY rolname
), judged AS (
    SELECT rolname, verdict, coalesce(transactions, 0) AS transactions, since, features,
           CASE WHEN unrecorded_session_state() > 0
                THEN 'pooling_readiness is full: call reset_stats()'
                WHEN transactions < 100
                THEN format('no session state so far, but only %s of 100 transactions', transactions)
           END AS doubt
    FROM used FULL JOIN observed USING (rolname)
)
SELECT rolname,
       coalesce(verdict, CASE WHEN doubt IS NULL THEN 'ready' ELSE 'unknown' END) AS verdict,
       transactions, since,
       coalesce(CASE verdict WHEN 'unknown' THEN doubt END, 'uses ' || features, doubt,
                format('no session state in %s transactions', transactions)) AS reason
FROM judged
ORDER BY rolname;
COMMENT ON VIEW pooling_verdicts IS 'Whether each role that has worked is ready for transaction pooling';

GRANT SELECT ON pooling_readiness, pooling_verdicts TO PUBLIC;

