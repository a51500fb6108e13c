apiVersion: 1
providers:
  - name: ngram-worker
    type: file
    options: {path: /etc/grafana/dashboards}
