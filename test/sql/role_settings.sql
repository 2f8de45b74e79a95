\set ECHO none
\pset format unaligned
\pset tuples_only on
BEGIN;
SELECT plan(14);
CREATE ROLE regress_app;
CREATE ROLE regress_other;
SELECT format('ALTER ROLE regress_other SET pool_manager.reserved_slots = %s', max_connections - 10)
FROM pool_manager.status \gexec

SELECT throws_like('ALTER ROLE ' || assignment, message, assignment) FROM (VALUES
    ('regress_app SET pool_manager.reserved_slots = 11', 'reserved slots would exceed%'),
    ('regress_app SET pool_manager.reserved_slots = -1', '-1 is outside the valid range%'),
    ('regress_app SET pool_manager.max_slots = many', 'invalid value%"many"'),
    ('regress_app SET pool_manager.baseline = strict', 'invalid value%"strict"'),
    ('regress_app SET pool_manager.pool_size = 0', 'invalid value%"0"'),
    ('regress_app SET pool_manager.max_slot = 1', '%parameter "pool_manager.max_slot"'),
    ('ALL SET pool_manager.reserved_slots = 1', 'slots can only be reserved for a role'))
    AS bad (assignment, message);
SELECT lives_ok('ALTER ROLE regress_app SET pool_manager.reserved_slots = 2', 'what fits is accepted');

SET LOCAL ROLE regress_app;
SELECT throws_ok(call, '42501', NULL, call) FROM (VALUES
    ('ALTER ROLE regress_app SET pool_manager.max_slots = 9'),
    ($$SELECT pool_manager.set_baseline('regress_app')$$),
    ($$SELECT pool_manager.reset_baseline('regress_app')$$),
    ('SELECT pool_manager.cancel(1)'),
    ('SELECT pool_manager.terminate(1)'),
    ('SELECT pool_manager.reset_stats()')) AS forbidden (call);
SELECT * FROM finish();
ROLLBACK;
