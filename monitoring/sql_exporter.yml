# For justwatchcom/sql_exporter, which Debian packages as prometheus-sql-exporter.
# List each server once, standbys too, with a database that has the extension.
jobs:
  - name: pool_manager
    interval: 15s
    connections:
      - postgres://monitor@localhost:5432/postgres?sslmode=disable&application_name=sql_exporter
    queries:
      # One query reads everything. prometheus.yml turns the `metric` label into the name.
      - name: pool_manager
        help: Samples of pool_manager.metrics()
        labels: [metric, datname, rolname, state, pooler, severity, code, action, rule]
        values: [value]
        query: |
          SELECT metric, value::float8,
                 concat(datname) AS datname, concat(rolname) AS rolname, concat(state) AS state,
                 concat(pooler) AS pooler, concat(severity) AS severity, concat(code) AS code,
                 concat(action) AS action, concat(rule) AS rule
          FROM pool_manager.metric_samples(), jsonb_to_record(labels) AS label (
              datname text, rolname text, state text, pooler text, severity text, code text,
              action text, rule text)
