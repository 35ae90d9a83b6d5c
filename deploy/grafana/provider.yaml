apiVersion: 1
providers:
  - name: Spotter
    type: file
    options:
      path: /etc/grafana/dashboards
