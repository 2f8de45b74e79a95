CREATE FUNCTION read_baselines(
    OUT rolname name, OUT datname name, OUT setting text, OUT value text, OUT duration interval,
    OUT source text, OUT enforced boolean)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_baselines' LANGUAGE C;
COMMENT ON FUNCTION read_baselines IS 'Internal: the rows of the baselines view';

CREATE VIEW baselines AS SELECT * FROM read_baselines();
COMMENT ON VIEW baselines IS
    'The effective settings of each role and their source; a row with a datname overrides the one without';

CREATE FUNCTION read_slots(
    OUT rolname name, OUT datname name, OUT reserved integer, OUT max_slots integer,
    OUT in_use integer, OUT refused bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_slots' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION read_slots IS 'Internal: the rows of the slots view';

CREATE VIEW slots AS SELECT * FROM read_slots();
COMMENT ON VIEW slots IS 'Reservations, caps and their use, by role or group';

CREATE FUNCTION read_events(
    OUT at timestamptz, OUT action text, OUT rule text, OUT pid integer, OUT rolname name,
    OUT datname name, OUT application_name text, OUT age interval, OUT victims integer,
    OUT count bigint, OUT last_at timestamptz, OUT detail text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_events' LANGUAGE C;
COMMENT ON FUNCTION read_events IS 'Internal: the rows of the events view';

CREATE VIEW events AS SELECT * FROM read_events();
COMMENT ON VIEW events IS 'Recent actions and breaches, oldest first, with repeats folded';

CREATE FUNCTION cancel(pid integer, transaction_token bigint DEFAULT NULL) RETURNS boolean
    AS 'MODULE_PATHNAME', 'pool_manager_cancel' LANGUAGE C;
COMMENT ON FUNCTION cancel IS
    'Cancels the running statement, if the session is still in the transaction that was last shown';

CREATE FUNCTION terminate(pid integer, transaction_token bigint DEFAULT NULL) RETURNS boolean
    AS 'MODULE_PATHNAME', 'pool_manager_terminate' LANGUAGE C;
COMMENT ON FUNCTION terminate IS
    'Ends the session, if it is still in the transaction that was last shown';

GRANT SELECT ON baselines, slots, events TO PUBLIC;
REVOKE ALL ON FUNCTION cancel, terminate FROM PUBLIC;

