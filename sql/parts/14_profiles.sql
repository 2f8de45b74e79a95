-- NULL leaves a setting unset, so that a group, the database or postgresql.conf decides.
CREATE VIEW profiles (setting, application, monitoring, interactive, migration, maintenance) AS
VALUES
    ('statement_timeout',                   '5s',      '3s',      '30min',   '0',       '0'),
    ('lock_timeout',                        '3s',      '500ms',   '5s',      '2s',      '0'),
    ('idle_in_transaction_session_timeout', '30s',     '5s',      '5min',    '5min',    '0'),
    ('idle_session_timeout',                NULL,      NULL,      '1h',      NULL,      '0'),
    ('pool_manager.transaction_timeout',    '5min',    '15s',     '1h',      '0',       NULL),
    ('pool_manager.idle_blocker_timeout',   NULL,      NULL,      NULL,      NULL,      NULL),
    ('pool_manager.may_raise_lock_timeout', NULL,      NULL,      NULL,      'on',      NULL),
    ('pool_manager.max_slots',              NULL,      '5',       NULL,      NULL,      NULL),
    ('pool_manager.reserved_slots',         NULL,      '2',       NULL,      NULL,      NULL),
    ('tcp_keepalives_idle',                 '60',      '60',      '60',      '60',      NULL),
    ('tcp_keepalives_interval',             '10',      '10',      '10',      '10',      NULL),
    ('tcp_keepalives_count',                '6',       '6',       '6',       '6',       NULL),
    ('client_connection_check_interval',    '10s',     '10s',     '10s',     NULL,      NULL),
    ('pool_manager.baseline',               'enforce', 'enforce', 'enforce', 'enforce', 'exempt');
COMMENT ON VIEW profiles IS 'What set_baseline sets for each profile';

CREATE FUNCTION timeout_milliseconds(setting text, value text) RETURNS integer
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    amount numeric;
BEGIN
    -- As in PostgreSQL's settings, a bare number is milliseconds.
    amount := CASE WHEN lower(trim(value)) IN ('off', 'none') THEN 0
                   WHEN value ~ '^\s*[-+]?[0-9.]+\s*$' THEN value::numeric
                   ELSE extract(epoch FROM value::interval) * 1000 END;
    IF amount < 0 OR amount > 2147483647 OR (amount > 0 AND amount < 1) THEN
        RAISE numeric_value_out_of_range;
    END IF;
    RETURN amount;
EXCEPTION WHEN data_exception THEN
    RAISE invalid_parameter_value USING
        MESSAGE = format('invalid value for %s: "%s"', setting, value),
        DETAIL = 'A timeout is a duration from 1 ms to 24 days, such as 5s or ''5 min'', or 0 for none.';
END
$$;
COMMENT ON FUNCTION timeout_milliseconds IS 'Internal: reads a timeout as people type it';

CREATE FUNCTION format_timeout(milliseconds integer) RETURNS text
LANGUAGE sql IMMUTABLE STRICT
RETURN coalesce((SELECT milliseconds / size || unit
                 FROM (VALUES (86400000, 'd'), (3600000, 'h'), (60000, 'min'), (1000, 's'), (1, 'ms'))
                      AS units (size, unit)
                 WHERE milliseconds > 0 AND milliseconds % size = 0
                 ORDER BY size DESC LIMIT 1), '0');
COMMENT ON FUNCTION format_timeout IS 'Internal: writes a timeout as SHOW would';

CREATE FUNCTION profile_settings(profile text, overrides jsonb)
RETURNS TABLE (setting text, value text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    chosen text := lower(trim(profile));
    entry jsonb;
    override text;
BEGIN
    FOR entry IN SELECT to_jsonb(p) FROM pool_manager.profiles p LOOP
        IF chosen IS NULL OR NOT entry - 'setting' ? chosen THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('unknown profile "%s"', profile),
                HINT = 'The profiles are application, monitoring, interactive, migration and maintenance.';
        END IF;
        setting := entry ->> 'setting';
        override := overrides ->> replace(setting, 'pool_manager.', '');
        value := CASE WHEN override IS NULL THEN entry ->> chosen
                      WHEN setting NOT LIKE '%timeout' THEN override
                      ELSE pool_manager.format_timeout(
                               pool_manager.timeout_milliseconds(setting, override)) END;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION profile_settings IS 'Internal: the settings of a profile, with overrides applied';

CREATE FUNCTION stored_settings(role oid) RETURNS SETOF text
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT split_part(entry, '=', 1)
    FROM pg_db_role_setting, unnest(setconfig) AS entry
    WHERE setrole = role AND setdatabase = 0;
END;
COMMENT ON FUNCTION stored_settings IS 'Internal: the names of the settings on a role itself';

CREATE FUNCTION warn_of_overrides(role oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    resets text;
BEGIN
    WITH RECURSIVE governed (oid) AS (
        SELECT role UNION SELECT member FROM pg_auth_members JOIN governed ON roleid = governed.oid)
    SELECT string_agg(reset, ' ') INTO resets FROM (
        SELECT format('ALTER ROLE %s%s RESET %s;', setrole::regrole,
                      ' IN DATABASE ' || quote_ident(d.datname), name) AS reset
        FROM governed JOIN pg_roles r USING (oid) JOIN pg_db_role_setting ON setrole = r.oid
             LEFT JOIN pg_database d ON d.oid = setdatabase,
             unnest(setconfig) AS entry, split_part(entry, '=', 1) AS name
        WHERE CASE WHEN r.oid = role THEN setdatabase <> 0 ELSE r.rolcanlogin AND NOT r.rolsuper END
          AND name IN (SELECT setting FROM pool_manager.profiles WHERE setting ~ 'timeout|baseline')
        LIMIT 10) AS first;
    IF resets IS NOT NULL THEN
        RAISE WARNING 'more specific settings outrank this baseline' USING HINT = resets;
    END IF;
END
$$;
COMMENT ON FUNCTION warn_of_overrides IS 'Internal: warns of settings that outrank a role''s baseline';

CREATE FUNCTION set_baseline(
    role name, profile text DEFAULT 'application',
    statement_timeout text DEFAULT NULL, lock_timeout text DEFAULT NULL,
    idle_in_transaction_session_timeout text DEFAULT NULL, idle_session_timeout text DEFAULT NULL,
    transaction_timeout text DEFAULT NULL, idle_blocker_timeout text DEFAULT NULL,
    reserved_slots integer DEFAULT NULL, max_slots integer DEFAULT NULL, baseline text DEFAULT NULL)
RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target oid := pool_manager.role_named(role);
    stored text[] := ARRAY(SELECT pool_manager.stored_settings(target));
    wanted jsonb;
    command text;
    -- Slots are the administrator's own, unless they came with the monitoring profile.
    profile_slots boolean := (
        SELECT setconfig @> ARRAY(SELECT setting || '=' || monitoring FROM pool_manager.profiles
                                  WHERE setting LIKE '%slots')
        FROM pg_db_role_setting WHERE setrole = target AND setdatabase = 0);
BEGIN
    IF lower(trim(baseline)) = 'observe' AND (SELECT rolcanlogin FROM pg_roles WHERE oid = target) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a login role''s timeouts cannot be merely observed',
            DETAIL = 'PostgreSQL itself applies them.',
            HINT = 'Use preview_baseline, or put the baseline on a group of the role.';
    END IF;
    wanted := jsonb_build_object(
        'statement_timeout', statement_timeout, 'lock_timeout', lock_timeout,
        'idle_in_transaction_session_timeout', idle_in_transaction_session_timeout,
        'idle_session_timeout', idle_session_timeout, 'transaction_timeout', transaction_timeout,
        'idle_blocker_timeout', idle_blocker_timeout, 'reserved_slots', reserved_slots,
        'max_slots', max_slots, 'baseline', lower(trim(baseline)));
    FOR command IN
        WITH plan (setting, value, position) AS (
            SELECT * FROM pool_manager.profile_settings(profile, wanted) WITH ORDINALITY
            -- PostgreSQL 17's own name for the limit would compete with ours.
            UNION ALL VALUES ('transaction_timeout', NULL, 0::bigint))
        -- The old reservation goes first, so that it cannot clash with the new cap.
        SELECT format('ALTER ROLE %s RESET %s', target::regrole, setting) FROM plan
        WHERE setting = ANY (stored)
          AND CASE setting WHEN 'pool_manager.reserved_slots' THEN value IS NOT NULL OR profile_slots
                           WHEN 'pool_manager.max_slots' THEN value IS NULL AND profile_slots
                           ELSE value IS NULL END
        UNION ALL
        (SELECT format('ALTER ROLE %s SET %s = %L', target::regrole, setting, value) FROM plan
         WHERE value IS NOT NULL ORDER BY position)
    LOOP
        EXECUTE command;
        RETURN NEXT command;
    END LOOP;
    PERFORM pool_manager.warn_of_overrides(target);
END
$$;
COMMENT ON FUNCTION set_baseline IS
    'Gives a role the settings of a profile, turns on enforcement and returns the statements it ran';

CREATE FUNCTION reset_baseline(role name) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target oid := pool_manager.role_named(role);
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER ROLE %s RESET %s', target::regrole, name)
        FROM pool_manager.stored_settings(target) AS name
        WHERE name = 'transaction_timeout' OR name IN (SELECT setting FROM pool_manager.profiles)
    LOOP
        EXECUTE command;
        RETURN NEXT command;
    END LOOP;
END
$$;
COMMENT ON FUNCTION reset_baseline IS
    'Removes every setting that set_baseline can make and returns the statements it ran';

CREATE FUNCTION work_reaching(
    role oid, setting text, milliseconds integer, OUT recorded bigint, OUT at_least bigint,
    OUT at_most bigint, OUT longest interval, OUT since timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'pool_manager_work_reaching' LANGUAGE C STRICT ROWS 5;
COMMENT ON FUNCTION work_reaching IS 'Internal: recorded work that took at least a limit, by pool';

CREATE FUNCTION preview_baseline(
    role name, profile text DEFAULT 'application',
    statement_timeout text DEFAULT NULL, lock_timeout text DEFAULT NULL,
    idle_in_transaction_session_timeout text DEFAULT NULL, idle_session_timeout text DEFAULT NULL,
    transaction_timeout text DEFAULT NULL)
RETURNS TABLE (setting text, value text, would_end bigint, would_end_at_most bigint,
               recorded bigint, share double precision, longest interval, since timestamptz)
LANGUAGE sql
BEGIN ATOMIC
    SELECT p.setting, p.value,
           CASE WHEN w.recorded > 0 THEN w.at_least END, CASE WHEN w.recorded > 0 THEN w.at_most END,
           coalesce(w.recorded, 0), least(w.at_least, w.recorded)::float8 / nullif(w.recorded, 0),
           nullif(w.longest, '0'), w.since
    FROM profile_settings(profile, jsonb_build_object(
             'statement_timeout', statement_timeout, 'lock_timeout', lock_timeout,
             'idle_in_transaction_session_timeout', idle_in_transaction_session_timeout,
             'idle_session_timeout', idle_session_timeout,
             'transaction_timeout', transaction_timeout)) AS p,
         LATERAL (SELECT sum(r.recorded)::bigint AS recorded, sum(r.at_least)::bigint AS at_least,
                         sum(r.at_most)::bigint AS at_most, max(r.longest) AS longest,
                         min(r.since) AS since
                  FROM work_reaching(role_named(role), p.setting,
                                     timeout_milliseconds(p.setting, p.value)) AS r) AS w
    WHERE p.setting LIKE '%timeout' AND p.setting NOT LIKE '%may_raise%' AND p.value IS NOT NULL;
END;
COMMENT ON FUNCTION preview_baseline IS
    'How much of the work recorded for a role and its members each timeout of a profile would have ended';

GRANT SELECT ON profiles TO PUBLIC;
REVOKE ALL ON FUNCTION set_baseline, reset_baseline FROM PUBLIC;

