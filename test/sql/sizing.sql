SELECT plan(18);
CREATE ROLE regress_sized;

SELECT results_eq(
    $$SELECT total, per_instance, confidence FROM pool_manager.recommend_pool_size('regress_sized')$$,
    $$VALUES (NULL::int, NULL::int, 'insufficient data')$$, 'no traffic gives no size');
SELECT throws_ok($$SELECT pool_manager.recommend_pool_size('regress_nobody')$$, '42704');
SELECT throws_ok($$SELECT pool_manager.recommend_pool_size('regress_sized', 0)$$,
    '22023', 'instances must be at least 1');
SELECT throws_ok(
    $$SELECT pool_manager.recommend_pool_size('regress_sized', database => 'regress_none')$$, '3D000');
SELECT throws_ok($$SELECT pool_manager.recommend_pool_size('regress_sized', lookback => '-1h')$$,
    '22023', 'lookback must be above zero and at most a year');

SELECT results_eq($$SELECT total, per_instance FROM pool_manager.plan_pool_size(2000, '5ms', 4)$$,
    $$VALUES (16, 4)$$, 'ten busy connections get room for bursts');
SELECT matches(reason, '^2000 transactions/s x 5 ms hold time = 10 busy', 'the reason has the sum')
FROM pool_manager.plan_pool_size(2000, '5 MS');
SELECT is(total, current_setting('max_connections')::int * 4 / 5, 'a plan stays in the budget')
FROM pool_manager.plan_pool_size(1e9, '1 day');
SELECT matches(reason, '80 connections carry at most 400 ', 'a plan beyond the budget is called so')
FROM pool_manager.plan_pool_size(1000, '200ms');
SELECT matches(reason, 'No pool size reaches', 'a plan beyond the cores is called so')
FROM pool_manager.plan_pool_size(1e6, '1s', cpu_time => '1s');
SELECT throws_ok($$SELECT pool_manager.plan_pool_size('NaN', '5ms')$$, '22023');
SELECT throws_ok($$SELECT pool_manager.plan_pool_size(-1, '5ms')$$, '22023');
SELECT throws_ok($$SELECT pool_manager.plan_pool_size(1, '0')$$, '22023');
SELECT throws_like($$SELECT pool_manager.plan_pool_size(1, NULL)$$, '%hold_time%');
SELECT throws_ok($$SELECT pool_manager.plan_pool_size(1, '5ms', cpu_time => '6ms')$$,
    '22023', 'cpu_time must be at most hold_time');

SELECT is_empty($$SELECT * FROM pool_manager.read_history('infinity')$$, 'history ends today');

SET ROLE regress_sized;
SELECT cmp_ok(cores, '>', 0::float8, 'anyone may count the cores') FROM pool_manager.cores();
SELECT lives_ok($$SELECT FROM pool_manager.pool_sizes, pool_manager.history$$, 'and read sizes');
RESET ROLE;

DROP ROLE regress_sized;
SELECT * FROM finish();
