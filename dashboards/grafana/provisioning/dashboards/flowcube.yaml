apiVersion: 1
providers:
  - name: flowcube
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
