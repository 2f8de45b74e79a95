
CREATE VIEW server_findings (severity, code, subject, detail, fix) AS
SELECT severity, code, 'server'::text, detail, fix
FROM status LEFT JOIN server_facts() ON true,
     LATERAL (VALUES
         (coalesce(sample_age, clock_timestamp() - pg_postmaster_start_time())
              > 2 * current_setting('pool_manager.sample_interval')::interval + '5 s',
          'critical', 'worker_stalled',
          format('the worker %s, so some limits are not enforced and history has a gap',
                 coalesce('last took a sample ' || format_age(sample_age) || ' ago',
                          'has never run')),
          coalesce('SELECT pg_terminate_backend(' || worker_pid || '); /* it starts again */',
                   CASE WHEN sample_age IS NOT NULL
                        THEN 'SELECT worker_pid FROM pool_manager.status; /* it has ended and starts '
                             'again in a second; if it keeps ending, the log says why */' END,
                   format('ALTER SYSTEM SET max_worker_processes = %s; /* then restart, unless '
                          'the log shows another cause */',
                          current_setting('max_worker_processes')::integer + 2))),

         (NOT enabled, 'notice', 'enforcement_off',
          'pool_manager.enabled is off, so no limit, reservation or queue is in force',
          system_fix('pool_manager.enabled', 'on')),

         (keepalive_idle > '15 min' AND current_setting('listen_addresses') <> '',
          'notice', 'keepalives_slow',
          format('TCP keepalives start after %s, and until then a client that has vanished keeps '
                 'its slot and locks', format_age(keepalive_idle)),
          'ALTER SYSTEM SET tcp_keepalives_interval = 10; '
              || 'ALTER SYSTEM SET tcp_keepalives_count = 6; '
              || system_fix('tcp_keepalives_idle', '60')),

         (shared_buffers + max_connections * work_mem > memory, 'warning', 'memory_overcommitted',
          format('max_connections (%s) x work_mem (%s) + shared_buffers (%s) is %s, but there is '
                 'only %s of memory', max_connections, pg_size_pretty(work_mem),
                 pg_size_pretty(shared_buffers),
                 pg_size_pretty(shared_buffers + max_connections * work_mem),
                 pg_size_pretty(memory)),
          -- Half of what is left: one query may use work_mem more than once.
          system_fix('work_mem',
                     greatest(64, (memory - shared_buffers) / 2048 / max_connections) || 'kB'))
     ) AS checks (found, severity, code, detail, fix)
WHERE found;
COMMENT ON VIEW server_findings IS 'Internal: findings about the worker and server settings';
