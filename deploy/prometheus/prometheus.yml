global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the dashboard rely on this name.
  - job_name: spotter
    static_configs:
      - targets: ["spotter:8080"]
