rule_files: [alerts.yml]
scrape_configs:
  - job_name: hoplab
    scrape_interval: 1s
    scheme: https
    # The certificate is self-signed and renews itself. This link stays inside the stack.
    tls_config: {insecure_skip_verify: true}
    authorization: {credentials_file: /secrets/metrics.token}
    static_configs:
      - targets: ["controller:8470"]
        labels: {instance: lab}
