apiVersion: 1
datasources:
  - name: flowcube
    uid: flowcube
    type: grafana-clickhouse-datasource
    jsonData:
      host: $CLICKHOUSE_HOST
      port: 8123
      protocol: http
      username: $CLICKHOUSE_USER
      defaultDatabase: flowcube
    secureJsonData:
      password: $CLICKHOUSE_PASSWORD
