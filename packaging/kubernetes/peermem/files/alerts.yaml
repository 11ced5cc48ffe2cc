groups:
  - name: peermem
    rules:
      - alert: PeermemError
        expr: peermem_finding{severity="error"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.id }} ({{ $labels.subject }}) on {{ $labels.instance }}"
          description: The log of the peermem pod on that node has the evidence and the remedy.
      - alert: PeermemWarning
        expr: peermem_finding{severity="warning"} == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.id }} ({{ $labels.subject }}) on {{ $labels.instance }}"
          description: Jobs can run on that node, but perhaps more slowly.
      - alert: PeermemHasNoResult
        # The limit must exceed the time between two results. The chart raises it for a long intervalSeconds.
        expr: peermem_exit_code > 1 or time() - peermem_last_run_timestamp_seconds > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The check on {{ $labels.instance }} does not finish"
          description: Nothing is known about that node's GPUDirect paths. Read the log of its peermem pod.
