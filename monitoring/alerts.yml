groups:
  - name: pool_manager
    rules:
      - alert: PoolManagerNoMetrics
        expr: absent(pool_manager_collected_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No metrics arrive. Check the exporter and the relabelling in prometheus.yml.

      # The exporter repeats its last samples when a server stops answering.
      - alert: PoolManagerStaleMetrics
        expr: time() - max_over_time(pool_manager_collected_timestamp_seconds[1h]) > 120
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not been read for over two minutes."

      - alert: PoolManagerSlotsNearlyFull
        expr: pool_manager_used_slots / pool_manager_max_connections >= 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its slots."

      - alert: PoolManagerLoginsRefused
        expr: increase(pool_manager_refused_logins_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses logins of {{ $labels.rolname }}."

      - alert: PoolManagerQueueTimeouts
        expr: increase(pool_manager_queue_timeouts_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.rolname }} time out in the queue on {{ $labels.instance }}."

      # These two cover everything in the findings view: a full server, idle blockers, old
      # transactions, a stalled worker, pooler queues, an unreachable pooler and the rest.
      - alert: PoolManagerCriticalFinding
        expr: pool_manager_findings{severity="critical"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.instance }}. The fix is in pool_manager.findings."

      - alert: PoolManagerFinding
        expr: pool_manager_findings{severity="warning", code!="slots_nearly_full"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.instance }}. The fix is in pool_manager.findings."
