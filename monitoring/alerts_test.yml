# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: missing metrics
    alert_rule_test:
      - eval_time: 6m
        alertname: PoolManagerNoMetrics
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No metrics arrive. Check the exporter and the relabelling in prometheus.yml.

  - name: samples that repeat or stop
    interval: 1m
    input_series:
      - {series: 'pool_manager_collected_timestamp_seconds{instance="fine"}', values: 0+60x20}
      - {series: 'pool_manager_collected_timestamp_seconds{instance="stuck"}', values: 0 60+0x19}
      - {series: 'pool_manager_collected_timestamp_seconds{instance="gone"}', values: 0 60 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: PoolManagerNoMetrics}
      - {eval_time: 2m, alertname: PoolManagerStaleMetrics}
      - eval_time: 20m
        alertname: PoolManagerStaleMetrics
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: stuck has not been read for over two minutes.}
          - exp_labels: {severity: critical, instance: gone}
            exp_annotations: {summary: gone has not been read for over two minutes.}

  - name: slots
    interval: 1m
    input_series:
      - {series: 'pool_manager_max_connections{instance="db"}', values: 100+0x10}
      - {series: 'pool_manager_used_slots{instance="db"}', values: 79 79 79 90 79 85+0x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: PoolManagerSlotsNearlyFull}
      - eval_time: 8m
        alertname: PoolManagerSlotsNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: db}
            exp_annotations: {summary: db uses 85% of its slots.}

  - name: counters alert while they rise
    interval: 1m
    input_series:
      - {series: 'pool_manager_refused_logins_total{instance="db", rolname="app"}', values: 7 7 9+0x10}
      - {series: 'pool_manager_queue_timeouts_total{instance="db", rolname="app"}', values: 7 7 9+0x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: PoolManagerLoginsRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, rolname: app}
            exp_annotations: {summary: db refuses logins of app.}
      - eval_time: 3m
        alertname: PoolManagerQueueTimeouts
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, rolname: app}
            exp_annotations: {summary: Transactions of app time out in the queue on db.}
      - {eval_time: 10m, alertname: PoolManagerLoginsRefused}
      - {eval_time: 10m, alertname: PoolManagerQueueTimeouts}

  - name: findings alert by severity
    interval: 1m
    input_series:
      - {series: 'pool_manager_findings{instance="db", severity="critical", code="worker_stalled"}', values: 1+0x20}
      - {series: 'pool_manager_findings{instance="db", severity="warning", code="old_transaction"}', values: 1+0x20}
      - {series: 'pool_manager_findings{instance="db", severity="notice", code="keepalives_slow"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 2m
        alertname: PoolManagerCriticalFinding
        exp_alerts:
          - exp_labels: {severity: critical, instance: db, code: worker_stalled}
            exp_annotations: {summary: worker_stalled on db. The fix is in pool_manager.findings.}
      - {eval_time: 10m, alertname: PoolManagerFinding}
      - eval_time: 16m
        alertname: PoolManagerFinding
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, code: old_transaction}
            exp_annotations: {summary: old_transaction on db. The fix is in pool_manager.findings.}
