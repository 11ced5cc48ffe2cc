rule_files: [../../../packaging/kubernetes/peermem/files/alerts.yaml]
tests:
  - input_series:
      - {series: 'peermem_finding{instance="bad", id="port-down", severity="error", subject="mlx5_2:1"}', values: 1x30}
      - {series: 'peermem_finding{instance="good", id="vendor-module", severity="info", subject="x"}', values: 1x30}
      - {series: 'peermem_exit_code{instance="good"}', values: 0x30}
      - {series: 'peermem_last_run_timestamp_seconds{instance="good"}', values: 0+60x30}
      - {series: 'peermem_last_run_timestamp_seconds{instance="stuck"}', values: 0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: PeermemError
        exp_alerts:
          - exp_labels: {instance: bad, id: port-down, severity: critical, subject: "mlx5_2:1"}
            exp_annotations:
              summary: port-down (mlx5_2:1) on bad
              description: The log of the peermem pod on that node has the evidence and the remedy.
      - eval_time: 30m
        alertname: PeermemHasNoResult
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations:
              summary: The check on stuck does not finish
              description: Nothing is known about that node's GPUDirect paths. Read the log of its peermem pod.
