groups:
  - name: hoplab
    interval: 5s
    rules:
      - alert: NodeSilent
        expr: hoplab_node_silent_seconds > 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been silent for over a minute"
      - alert: ProofBroken
        expr: increase(hoplab_broken_proofs_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The topology did not hold at {{ $labels.node }} in the last ten minutes"
      - alert: BatteryLow
        expr: hoplab_battery_ratio < 0.2 and on (node) hoplab_on_battery == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has {{ $value | humanizePercentage }} of battery left"
      # The other rules are blind while this one holds.
      - alert: ControllerDown
        expr: up{job="hoplab"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot read the controller's metrics
