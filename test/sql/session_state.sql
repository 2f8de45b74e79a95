\set ECHO none
\pset format unaligned
\pset tuples_only on
SET application_name = 'regress_readiness';
LISTEN regress_news;
UNLISTEN *;
SET regress.tenant = 7;
SELECT current_setting('pool_manager.carried_1') <> '' AS reported \gset
RESET regress.tenant;

BEGIN;
SELECT no_plan();

SELECT results_eq(
    $$SELECT feature, example, subject, can_follow, verdict FROM pool_manager.pooling_readiness
      WHERE application_name = 'regress_readiness' AND subject LIKE 'regress%' ORDER BY feature$$,
    $$VALUES ('LISTEN', 'LISTEN regress_news', 'regress_news', false, 'not ready'),
             ('SET', 'SET regress.tenant = 7', 'regress.tenant', true, 'not ready')$$,
    'session state is listed with an example');
SELECT matches(reason, '^uses .*LISTEN', 'the verdict gives its reason')
FROM pool_manager.pooling_verdicts WHERE rolname = session_user;

SELECT ok(:'reported', 'a session-level setting is put into the carriers');
SELECT is(current_setting('pool_manager.carried_1'), '', 'and RESET takes it out');
SELECT throws_ok($$SET pool_manager.carried_1 = 'Capitals'$$, '22023', NULL,
    'a carrier takes only what PgBouncer can carry');
SELECT throws_ok($$ALTER ROLE CURRENT_USER SET pool_manager.carried_1 = 'a'$$, '22023', NULL,
    'and cannot be given a default');

SELECT matches(pool_manager.pgbouncer_ini(version => '1.20'),
    'track_extra_parameters = .*pool_manager.carried_16', 'PgBouncer 1.20 is told to carry settings');
SELECT doesnt_match(pool_manager.pgbouncer_ini(version => '1.19'), 'carried|settings_follow',
    'an older one is not');

DO 'BEGIN PERFORM pool_manager.reset_stats(); END';
SELECT is_empty($$SELECT FROM pool_manager.pooling_readiness
                  WHERE application_name = 'regress_readiness'$$, 'reset_stats() forgets the uses');

SELECT * FROM finish();
ROLLBACK;
