# The demo with Prometheus and Grafana, on this machine only: docker compose up --build
#   Driftkeel   http://127.0.0.1:9464   any user name, and the token below as the password
#   Grafana     http://127.0.0.1:3000
#   Prometheus  http://127.0.0.1:9090
# The token only reads the demo's made-up rows. Set DRIFTKEEL_READ_TOKEN to use another.
name: driftkeel

services:
  driftkeel:
    build: .
    command: [demo, --listen, "0.0.0.0:9464"]
    environment:
      DRIFTKEEL_READ_TOKEN: ${DRIFTKEEL_READ_TOKEN:-driftkeel-demo-token}
      TMPDIR: /data # the demo keeps its rows in a temporary folder
    ports: ["127.0.0.1:9464:9464"]
    volumes: [cache:/cache]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.13.5
    configs:
      - source: prometheus
        target: /etc/prometheus/prometheus.yml
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./deploy/prometheus/rules.yml:/etc/prometheus/rules.yml:ro]
    depends_on:
      driftkeel:
        condition: service_healthy

  grafana:
    image: grafana/grafana:13.3.1
    environment:
      # Anyone on this machine may look. There is no account, so there is no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streams.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

configs:
  prometheus:
    content: |
      global: {scrape_interval: 5s, evaluation_interval: 5s}
      rule_files: [rules.yml]
      scrape_configs:
        - job_name: driftkeel
          authorization: {credentials: "${DRIFTKEEL_READ_TOKEN:-driftkeel-demo-token}"}
          static_configs: [{targets: ["driftkeel:9464"]}]

volumes:
  cache:
