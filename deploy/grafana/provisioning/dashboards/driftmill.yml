apiVersion: 1
providers:
  - name: driftmill
    type: file
    options:
      path: /etc/grafana/dashboards
