apiVersion: 1
datasources:
  - name: hoplab live
    uid: hoplab-prometheus
    type: prometheus
    access: proxy
    url: ${HOPLAB_PROMETHEUS_URL}
    jsonData: {timeInterval: 1s}
  - name: hoplab results
    uid: hoplab-postgres
    type: grafana-postgresql-datasource
    access: proxy
    url: ${HOPLAB_POSTGRES_ADDRESS}
    user: hoplab_reader
    jsonData:
      database: ${HOPLAB_POSTGRES_DATABASE}
      sslmode: disable
      postgresVersion: 1400
    secureJsonData:
      # Grafana's image reads a variable from a file only if its name starts with GF_.
      password: ${GF_HOPLAB_READER_PASSWORD}
