apiVersion: 1
datasources:
  - {name: Prometheus, uid: hoplab-prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", jsonData: {timeInterval: 1s}}
