
-- Every metric is declared here alone. One whose name ends in _total is a counter.
CREATE FUNCTION metric_samples()
RETURNS TABLE (metric text, help text, labels jsonb, value numeric)
LANGUAGE sql SET jit = off
BEGIN ATOMIC
    SELECT 'pool_manager_' || name, help, labels, trim_scale(round(sum(value), 6)) FROM (
        SELECT m.*, '{}'::jsonb FROM status, LATERAL (VALUES
            ('collected_timestamp_seconds', 'When these samples were read.',
             extract(epoch FROM clock_timestamp())),
            ('enabled', 'Whether pool_manager may act.', enabled::integer),
            ('in_recovery', 'Whether the server is a standby.', pg_is_in_recovery()::integer),
            ('sample_age_seconds', 'Time since the worker took a sample.',
             extract(epoch FROM sample_age)),
            ('cores', 'Cores that the server may use.', cores::numeric),
            ('max_connections', 'Connection slots of the server.', max_connections),
            ('used_slots', 'Slots held by sessions and by logins in progress.',
             sessions + authenticating),
            ('free_slots', 'Slots open to a role without a reservation.', free_slots)) AS m

        UNION ALL
        SELECT 'connections', 'Client sessions by state.', sessions,
               jsonb_build_object('datname', datname, 'rolname', rolname, 'state', state)
        FROM connections, LATERAL (VALUES
            ('active', active), ('idle', idle), ('idle in transaction', idle_in_transaction)
        ) AS states (state, sessions)

        UNION ALL
        SELECT m.*, '{}' FROM (SELECT coalesce(sum(waiting_for_lock), 0) AS waiting,
                                      coalesce(max(oldest_transaction), '0') AS oldest
                               FROM connections) AS everyone,
                              (SELECT coalesce(max(idle_for), '0') AS longest,
                                      coalesce(sum(blocked_sessions), 0) AS blocked
                               FROM read_idle_in_transaction()) AS idle, LATERAL (VALUES
            ('lock_waiting_sessions', 'Sessions waiting for a lock.', waiting),
            ('oldest_transaction_seconds', 'Age of the oldest open transaction.',
             extract(epoch FROM oldest)),
            ('longest_idle_in_transaction_seconds',
             'Longest time that an open transaction has been waiting on its client.',
             extract(epoch FROM longest)),
            ('idle_blocked_sessions', 'Sessions blocked by idle transactions.', blocked)) AS m

        UNION ALL
        SELECT m.*, jsonb_build_object('datname', datname, 'rolname', rolname)
        FROM totals, LATERAL (VALUES
            ('logins_total', 'Logins admitted.', logins),
            ('refused_logins_total', 'Logins refused by a cap or a reservation.', refused),
            ('transactions_total', 'Transactions ended.', transactions),
            ('rollbacks_total', 'Transactions rolled back.', rollbacks),
            ('statements_total', 'Statements run.', statements),
            ('hold_seconds_total', 'Time for which transactions held a connection.',
             extract(epoch FROM hold_time)),
            ('idle_in_transaction_seconds_total', 'Hold time spent waiting on the client.',
             extract(epoch FROM idle_in_transaction_time)),
            ('queue_seconds_total', 'Hold time spent in the max_active queue.',
             extract(epoch FROM queue_time))) AS m

        UNION ALL
        SELECT m.*, jsonb_build_object('datname', datname, 'rolname', rolname)
        FROM slots, LATERAL (VALUES
            ('role_reserved_slots', 'Slots kept for a role or group.', reserved),
            ('role_max_slots', 'Most slots that a role or group may hold.', max_slots),
            ('role_used_slots', 'Slots held under a reservation or cap.', in_use)) AS m
        WHERE reserved > 0 OR max_slots IS NOT NULL

        UNION ALL
        SELECT 'recommended_pool_size', 'Recommended connections, where there is enough data.',
               recommended, jsonb_build_object('datname', datname, 'rolname', rolname)
        FROM pool_sizes WHERE confidence <> 'insufficient data'

        UNION ALL
        SELECT 'last_event_timestamp_seconds', 'When a rule last led to an action.',
               extract(epoch FROM max(last_at)), jsonb_build_object('action', action, 'rule', rule)
        FROM events GROUP BY action, rule

        UNION ALL
        SELECT 'findings', 'Rows of the findings view.', count(*),
               jsonb_build_object('severity', severity, 'code', code)
        FROM findings GROUP BY severity, code

        UNION ALL
        SELECT m.*, jsonb_build_object('datname', datname, 'rolname', rolname)
        FROM queues, LATERAL (VALUES
            ('queue_max_active', 'Most transactions that a role runs at once.', max_active),
            ('queue_running', 'Transactions admitted under max_active.', running),
            ('queue_waiting', 'Transactions waiting under max_active.', waiting),
            ('queue_longest_wait_seconds', 'Wait of the first transaction in the queue.',
             coalesce(extract(epoch FROM longest_wait), 0)),
            ('queue_wait_p50_seconds', 'Median of recent waits.', extract(epoch FROM wait_p50)),
            ('queue_wait_p95_seconds', '95th percentile of recent waits.', extract(epoch FROM wait_p95)),
            ('queue_wait_p99_seconds', '99th percentile of recent waits.', extract(epoch FROM wait_p99)),
            ('queue_waits_total', 'Transactions that had to wait.', waited),
            ('queue_timeouts_total', 'Waits ended by queue_timeout.', timed_out)) AS m

        UNION ALL
        SELECT 'pooler_up', 'Whether the console of a pooler answers.', reachable::integer,
               jsonb_build_object('pooler', pooler)
        FROM poolers

        UNION ALL
        SELECT m.*, jsonb_build_object('pooler', pooler, 'datname', database, 'rolname', "user")
        FROM pgbouncer_pools, LATERAL (VALUES
            ('pooler_active_clients', 'Clients of a pool that are not waiting.', cl_active),
            ('pooler_waiting_clients', 'Clients waiting for a server connection.', cl_waiting),
            ('pooler_active_servers', 'Server connections linked to a client.', sv_active),
            ('pooler_idle_servers', 'Server connections ready for a client.', sv_idle + sv_used),
            ('pooler_longest_wait_seconds', 'Wait of the first client in the queue.',
             maxwait + maxwait_us / 1e6)) AS m
        WHERE database <> 'pgbouncer'

        UNION ALL
        SELECT m.*, jsonb_build_object('pooler', pooler, 'datname', database)
        FROM pgbouncer_stats, LATERAL (VALUES
            ('pooler_transactions_total', 'Transactions through a pooler.', total_xact_count),
            ('pooler_wait_seconds_total', 'Time that clients waited for a server connection.',
             total_wait_time / 1e6)) AS m
        WHERE database <> 'pgbouncer'
    ) AS samples (name, help, value, labels)
    WHERE value IS NOT NULL GROUP BY name, help, labels;
END;
COMMENT ON FUNCTION metric_samples IS 'The samples of metrics() as rows, for an exporter';

CREATE FUNCTION metrics() RETURNS SETOF text LANGUAGE sql SET jit = off
BEGIN ATOMIC
    SELECT unnest(ARRAY[format('# HELP %s %s', metric, help),
                        format('# TYPE %s %s', metric,
                               CASE WHEN metric ~ '_total$' THEN 'counter' ELSE 'gauge' END)]
                  || lines)
    FROM (SELECT metric, help, array_agg(concat(metric, pairs, ' ', value)) AS lines
          FROM metric_samples(), LATERAL (
              SELECT '{' || string_agg(format('%s="%s"', key, replace(replace(replace(
                         label, E'\\', E'\\\\'), '"', E'\\"'), E'\n', E'\\n')), ',') || '}' AS pairs
              FROM jsonb_each_text(labels) AS each (key, label) WHERE label IS NOT NULL) AS escaped
          GROUP BY metric, help ORDER BY metric) AS families;
END;
COMMENT ON FUNCTION metrics IS 'Metrics in the text format of Prometheus, a line in each row';

REVOKE ALL ON FUNCTION metric_samples, metrics FROM PUBLIC;
GRANT EXECUTE ON FUNCTION metric_samples, metrics TO pg_monitor;
