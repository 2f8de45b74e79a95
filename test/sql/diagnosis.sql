BEGIN;
SELECT no_plan();
CREATE ROLE diagnosis_reader IN ROLE pg_monitor;
CREATE ROLE diagnosis_stranger;

CREATE TEMP TABLE reads (query) AS VALUES
    ('TABLE pool_manager.findings'), ('SELECT pool_manager.report()'),
    ('SELECT pool_manager.metrics()'), ('TABLE pool_manager.poolers'),
    ('TABLE pool_manager.pgbouncer_pools'), ('TABLE pool_manager.pgbouncer_stats'),
    ('TABLE pool_manager.pgbouncer_clients'), ('TABLE pool_manager.pgbouncer_servers'),
    ('TABLE pool_manager.pgbouncer_databases'), ('TABLE pool_manager.pgbouncer_users'),
    ('TABLE pool_manager.pgbouncer_config'), ('SELECT pool_manager.recent_logins()');
GRANT SELECT ON reads TO PUBLIC;

SET ROLE diagnosis_reader;
SELECT lives_ok(query, 'pg_monitor: ' || query) FROM reads;
SELECT throws_ok($$SELECT pool_manager.pgbouncer_command('RELOAD')$$, '42501', NULL,
                 'pg_monitor cannot command a pooler');

SET ROLE diagnosis_stranger;
SELECT throws_ok(query, '42501', NULL, 'others: ' || query) FROM reads;
SELECT throws_ok('SHOW pool_manager.pgbouncer_consoles', '42501', NULL, 'others cannot list consoles');
SELECT is_empty('SELECT pooler FROM pool_manager.sessions WHERE pooler IS NOT NULL', 'no pooler, no pooled clients');
RESET ROLE;

SELECT columns_are('pool_manager', 'findings', ARRAY['severity', 'code', 'subject', 'detail', 'fix']);
SELECT throws_ok($$SELECT * FROM pool_manager.pgbouncer_show('fds') AS fds (password text)$$,
                 'cannot show "fds" of a pooler');
SELECT throws_ok($$SELECT pool_manager.pgbouncer_command('shutdown')$$,
                 'unknown pooler command "shutdown"');
SELECT throws_ok($$SELECT pool_manager.pgbouncer_command(NULL)$$, 'command must not be null');
SELECT throws_ok($$SELECT pool_manager.pgbouncer_command('pause', timeout => '0')$$,
                 'timeout must be above zero and at most one day');

SET LOCAL client_encoding = 'SQL_ASCII';
SELECT is(pool_manager.sparkline('{0, 7, NULL, 14}'), '_~ #', 'a sparkline leaves gaps open');
SELECT results_eq(
    $$SELECT pool_manager.wrapped(repeat('x', 70) || ' ''a b c d'' "e f";', 2)$$,
    ARRAY['  ' || repeat('x', 70), '  ''a b c d'' "e f";'], 'a line never breaks inside quotes');

SELECT * FROM finish();
ROLLBACK;
