\set ECHO none
\pset format unaligned
\pset tuples_only on
BEGIN;
SELECT no_plan();

SELECT is_empty('TABLE pool_manager.managed_pooler', 'no pooler runs until it has a port');
SELECT is_empty('TABLE pool_manager.managed_pools', 'and it has no pools');

CREATE ROLE regress_pooled LOGIN;
ALTER ROLE regress_pooled SET pool_manager.pool_mode = 'statement';
ALTER ROLE regress_pooled SET pool_manager.pool_size = 7;
SELECT matches(pool_manager.pgbouncer_ini(),
    '\nregress_pooled = max_user_connections=7 pool_mode=statement\n',
    'the file has each role''s mode and size');
SELECT doesnt_match(pool_manager.pgbouncer_ini(), 'max_prepared_statements',
    'by default it suits PgBouncer 1.18');
SELECT matches(pool_manager.pgbouncer_ini(version => '1.24.1'), 'max_prepared_statements = 200',
    'a later version gets prepared statements');
SELECT matches(pool_manager.pgbouncer_ini(host => 'it''s'), 'host=''it''''s''', 'the host is quoted');
SELECT throws_ok($$SELECT pool_manager.pgbouncer_ini(auth_file => E'x\nauth_type = any')$$,
    '22023', 'auth_file must be one line of text', 'an argument cannot add a line');
SELECT throws_ok('SELECT pool_manager.pgbouncer_ini(0)',
    '22023', 'listen_port must be between 1 and 65535', 'the port is checked');
SELECT throws_ok($$SELECT pool_manager.pgbouncer_ini(version => '1.9')$$,
    '22023', '"1.9" is not a supported PgBouncer version', 'the version is checked');

SELECT function_privs_are('pool_manager', 'pgbouncer_ini', '{integer,text,text,text,text}',
    'regress_pooled', '{}', 'an ordinary role gets no file');
SELECT table_privs_are('pool_manager', 'managed_pools', 'pg_monitor', '{SELECT}',
    'pg_monitor reads the pools');

SELECT * FROM finish();
ROLLBACK;
