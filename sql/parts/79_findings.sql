
CREATE VIEW all_findings AS
SELECT * FROM server_findings
UNION ALL SELECT * FROM transaction_findings
UNION ALL SELECT * FROM connection_findings
UNION ALL SELECT * FROM login_findings
UNION ALL SELECT * FROM queue_findings
UNION ALL SELECT * FROM pooler_findings
UNION ALL SELECT * FROM role_findings;
COMMENT ON VIEW all_findings IS 'Internal: the findings of every area';

-- Planning a query this wide takes longer than running it, so PL/pgSQL keeps the plan. Compiling
-- it would take longer still.
CREATE FUNCTION read_findings() RETURNS SETOF all_findings
LANGUAGE plpgsql SET jit = off SET search_path = pg_catalog, pg_temp ROWS 20 AS $$
BEGIN
    RETURN QUERY SELECT * FROM pool_manager.all_findings
                 ORDER BY pool_manager.severity_rank(severity) DESC, code, subject;
END $$;
COMMENT ON FUNCTION read_findings IS 'Internal: the rows of the findings view';

CREATE VIEW findings AS SELECT * FROM read_findings();
COMMENT ON VIEW findings IS 'What is wrong, worst first, with the statements that fix it';

GRANT SELECT ON all_findings, findings TO pg_monitor;
