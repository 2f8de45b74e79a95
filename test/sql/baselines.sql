\set ECHO none
\pset format unaligned
\pset tuples_only on
BEGIN;
SELECT plan(23);
CREATE ROLE regress_app LOGIN;
CREATE ROLE "regress_O'dd ""Name""" LOGIN;
CREATE TEMP VIEW app AS
SELECT replace(setting, 'pool_manager.', '') AS setting, value, enforced
FROM pool_manager.baselines WHERE rolname = 'regress_app';

SELECT ok($$ALTER ROLE regress_app SET statement_timeout = '5s'$$
          IN (SELECT pool_manager.set_baseline('regress_app')), 'set_baseline returns what it ran');
SELECT set_eq('TABLE app', $$VALUES ('statement_timeout', '5s', true), ('lock_timeout', '3s', true),
    ('idle_in_transaction_session_timeout', '30s', true), ('transaction_timeout', '5min', true),
    ('baseline', 'enforce', true)$$, 'the application profile is the default');

SELECT lives_ok(format('SELECT pool_manager.set_baseline(%L, %L)', 'REGRESS_APP', profile),
                'profile ' || profile)
FROM unnest('{Monitoring, " interactive ", maintenance, MIGRATION}'::text[]) AS profile;
SELECT set_eq('SELECT setting FROM app WHERE enforced AND value ~ ''^[0-9]''',
              ARRAY['idle_in_transaction_session_timeout'], 'a profile replaces the one before');
SELECT is_empty($$SELECT 1 FROM pool_manager.slots WHERE rolname = 'regress_app'$$, 'with its slots');
ALTER ROLE regress_app SET pool_manager.max_slots = 5;
SELECT is((SELECT count(*) FROM pool_manager.set_baseline('regress_app') AS command WHERE command ~ 'slots'),
          0::bigint, 'but keeps slots that were set by hand');

SELECT is(ARRAY(SELECT DISTINCT command
                FROM unnest('{5min, "5 min", "5 MIN", " 5 minutes ", 300s, 300000, 00:05:00}'::text[]) AS typed,
                     pool_manager.set_baseline('regress_app', statement_timeout => typed) AS command
                WHERE command LIKE '%statement_timeout%'),
          ARRAY[$$ALTER ROLE regress_app SET statement_timeout = '5min'$$],
          'values are read as people type them');
ALTER ROLE regress_app SET pool_manager.Idle_Blocker_Timeout = '2 S';
SELECT is((SELECT value FROM app WHERE setting = 'idle_blocker_timeout'), '2s', 'in ALTER ROLE too');
SELECT lives_ok($$SELECT pool_manager.set_baseline('regress_O''dd "Name"')$$, 'names stay text');

CREATE TEMP TABLE before AS TABLE pg_db_role_setting;
SELECT throws_like(call, message, message) FROM (VALUES
    ($$SELECT pool_manager.set_baseline('regress_nobody')$$, 'role "regress_nobody" does not exist'),
    ($$SELECT pool_manager.reset_baseline(NULL)$$, 'role must not be null'),
    ($$SELECT pool_manager.set_baseline('regress_app', baseline => 'Observe')$$, '%cannot be merely observed'),
    ($$SELECT pool_manager.set_baseline('regress_app', 'turbo')$$, 'unknown profile "turbo"'),
    ($$SELECT pool_manager.set_baseline('regress_app', lock_timeout => '-1s')$$,
     'invalid value for lock_timeout: "-1s"'),
    ($$SELECT pool_manager.set_baseline('regress_app', transaction_timeout => 'soon')$$,
     'invalid value for pool_manager.transaction_timeout: "soon"'),
    ($$SELECT pool_manager.set_baseline('regress_app', max_slots => -1)$$, '-1 is outside the valid range%'),
    ($$SELECT pool_manager.set_baseline('regress_app', reserved_slots => 6)$$,
     'reserved_slots would exceed max_slots')) AS bad (call, message);
SELECT set_eq('TABLE pg_db_role_setting', 'TABLE before', 'bad input changes nothing');

ALTER ROLE regress_app SET work_mem = '8MB';
SELECT cmp_ok(count(*), '>', 5::bigint, 'reset_baseline returns what it ran')
FROM pool_manager.reset_baseline('regress_app');
SELECT is((SELECT setconfig FROM pg_db_role_setting WHERE setrole = 'regress_app'::regrole),
          '{work_mem=8MB}', 'and leaves other settings alone');
SELECT * FROM finish();
ROLLBACK;
