rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - interval: 30s
    input_series:
      - {series: 'hoplab_node_silent_seconds{node="gone"}', values: 0+30x8}
      - {series: 'hoplab_node_silent_seconds{node="here"}', values: 1+0x8}
    alert_rule_test:
      - {eval_time: 1m, alertname: NodeSilent}
      - eval_time: 2m
        alertname: NodeSilent
        exp_alerts:
          - exp_labels: {node: gone, severity: warning}
            exp_annotations: {summary: gone has been silent for over a minute}
  - interval: 1m
    input_series:
      - {series: 'hoplab_broken_proofs_total{node="leaky"}', values: 0 0 1+0x15}
      - {series: 'hoplab_broken_proofs_total{node="restarted"}', values: 3 3 0+0x15}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofBroken}
      - eval_time: 3m
        alertname: ProofBroken
        exp_alerts:
          - exp_labels: {node: leaky, severity: critical}
            exp_annotations: {summary: The topology did not hold at leaky in the last ten minutes}
      - {eval_time: 15m, alertname: ProofBroken}
  - interval: 1m
    input_series:
      - {series: 'hoplab_battery_ratio{node="phone"}', values: 0.3 0.15+0x5}
      - {series: 'hoplab_on_battery{node="phone"}', values: 1+0x6}
      - {series: 'hoplab_battery_ratio{node="charging"}', values: 0.1+0x6}
      - {series: 'hoplab_on_battery{node="charging"}', values: 0+0x6}
      - {series: 'up{job="hoplab"}', values: 1 1 1 0+0x3}
    alert_rule_test:
      - {eval_time: 90s, alertname: BatteryLow}
      - eval_time: 3m
        alertname: BatteryLow
        exp_alerts:
          - exp_labels: {node: phone, severity: warning}
            exp_annotations: {summary: phone has 15% of battery left}
      - {eval_time: 3m, alertname: ControllerDown}
      - eval_time: 5m
        alertname: ControllerDown
        exp_alerts:
          - exp_labels: {job: hoplab, severity: critical}
            exp_annotations: {summary: Prometheus cannot read the controller's metrics}
