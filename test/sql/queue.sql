\set ECHO none
\pset format unaligned
\pset tuples_only on
SELECT plan(7);

CREATE ROLE regress_queued;
CREATE ROLE regress_onlooker;

SELECT is_empty($$SELECT FROM pool_manager.queues WHERE rolname = 'regress_queued'$$,
                'a role has no queue unless it has a limit');

ALTER ROLE regress_queued SET pool_manager.max_active = 2;
SET ROLE regress_onlooker;
SELECT results_eq(
    $$SELECT datname IS NULL, max_active, running, waiting, timed_out, wait_p99
      FROM pool_manager.queues WHERE rolname = 'regress_queued'$$,
    $$VALUES (true, 2, 0, 0, 0::bigint, NULL::interval)$$,
    'any role sees a limit, before it has any sessions');
SELECT throws_ok('ALTER ROLE regress_onlooker SET pool_manager.max_active = 100', '42501', NULL,
                 'an ordinary role cannot set its own limit');
RESET ROLE;

ALTER ROLE regress_queued IN DATABASE template1 SET pool_manager.max_active = 5;
SELECT results_eq(
    $$SELECT max_active FROM pool_manager.queues
      WHERE rolname = 'regress_queued' ORDER BY datname$$,
    ARRAY[5, 2], 'a limit in one database is a queue of its own');

SELECT throws_ok('ALTER ROLE regress_queued SET pool_manager.max_active = -1', '22023', NULL,
                 'a negative limit is refused');
SELECT lives_ok($$ALTER ROLE regress_queued SET pool_manager.queue_timeout = '2 min'$$,
                'the timeout takes units');

ALTER ROLE regress_queued SET pool_manager.max_active = 0;
ALTER ROLE regress_queued IN DATABASE template1 RESET ALL;
SELECT is_empty($$SELECT FROM pool_manager.queues WHERE rolname = 'regress_queued'$$,
                'zero is no limit');

DROP ROLE regress_queued, regress_onlooker;
SELECT * FROM finish();
