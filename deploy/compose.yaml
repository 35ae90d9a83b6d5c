# Spotter, Prometheus and Grafana on one box, reachable from that box alone.
name: spotter

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  spotter:
    <<: *confined
    build: ..
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/spotter.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/spotter.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/spotter.json:ro
      - grafana:/var/lib/grafana
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/spotter.json
      # Anyone may look and nobody may edit, so there is no password to leave at its default.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      # It calls nobody.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"

volumes:
  prometheus:
  grafana:
