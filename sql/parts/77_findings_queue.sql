
-- Brief transactions gain nothing from a queue: waiting costs them as much as running.
CREATE VIEW queue_findings (severity, code, subject, detail, fix) AS
SELECT CASE WHEN crowd > 16 * cores THEN 'warning' ELSE 'notice' END, 'queue_would_help'::text,
       rolname::text,
       format('at its peak, role "%s" ran %s transactions at once, which spent %s%% of their time '
              'waiting for a core or a lock; %s at a time would keep the server busy and leave '
              'room for other roles', rolname, round(crowd), round(100 * delayed / held), proposed),
       role_fix(rolname, 'pool_manager.max_active', proposed::text)
           -- The time that they now spend in each other's way moves into the queue.
           || CASE WHEN held / rate > 1
                   THEN ' ' || role_fix(rolname, 'pool_manager.queue_timeout',
                                        ceil(5 * held / rate) || 's')
                   ELSE '' END
FROM (SELECT rolname, sum(recommended) AS recommended, sum(transactions_per_second) AS rate,
             sum(transactions_per_second * extract(epoch FROM hold_time)) AS held,
             sum(transactions_per_second * extract(epoch FROM cpu_time)) AS computing,
             sum(transactions_per_second * extract(epoch FROM run_queue_time + lock_time)) AS delayed
      FROM pool_sizes AS pool
      WHERE bottleneck IN ('CPU', 'locks') AND cpu_time > '0.25 ms' AND transactions_per_second > 0
        AND NOT EXISTS (SELECT FROM baselines
                        WHERE rolname = pool.rolname AND setting = 'pool_manager.max_active'
                          AND coalesce(datname, pool.datname) = pool.datname AND value <> '0')
      GROUP BY rolname) AS loads
     JOIN pg_catalog.pg_roles USING (rolname), cores(),
     -- Work that only computes needs one place for each core.
     LATERAL (SELECT computing + delayed AS crowd,
                     CASE WHEN computing > 0.5 * (held - delayed) THEN ceil(cores)
                          ELSE recommended END AS proposed) AS advice
WHERE NOT rolsuper AND crowd > 4 * cores AND crowd > 2 * proposed AND delayed > 0.5 * held;
COMMENT ON VIEW queue_findings IS 'Internal: roles that max_active would help';

