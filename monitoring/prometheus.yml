global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: pool_manager
    static_configs:
      - targets: [localhost:9237]
    # Gives each sample the name and labels that it has in pool_manager.metrics(), and the
    # PostgreSQL server as its instance.
    metric_relabel_configs:
      - source_labels: [__name__, host]
        regex: sql_pool_manager;(.+)
        target_label: instance
      - source_labels: [__name__, metric]
        regex: sql_pool_manager;(.+)
        target_label: __name__
      - action: labeldrop
        regex: metric|col|driver|host|database|user|sql_job
