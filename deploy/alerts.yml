# Prometheus rules for `dimload serve`. Replicas report the same ledger, so each
# rule folds them into one alert.
groups:
  - name: dimload
    rules:
      - alert: DimloadLoadFailing
        expr: max by (job, dimension) (dimload_last_run_failed) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The latest load of {{ $labels.dimension }} failed. The status page has the error."

      # Set this above the longest normal load.
      - alert: DimloadLoadOverdue
        expr: time() - min by (job, dimension) (dimload_due_timestamp_seconds) > 2 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dimension }} fell due {{ $value | humanizeDuration }} ago, and has not been loaded."

      - alert: DimloadCaptureLagging
        expr: min by (job, dimension) (dimload_capture_lag_seconds{schedule="continuous"}) > 300
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dimension }} is {{ $value | humanizeDuration }} behind its source."

      # Set this well below the source's max_slot_wal_keep_size, past which the changes are lost.
      - alert: DimloadCaptureKeepsLog
        expr: max by (job, dimension) (dimload_capture_lag_bytes) > 2 * 1024 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source keeps {{ $value | humanize1024 }}B of its log for {{ $labels.dimension }}."

      - alert: DimloadDown
        expr: absent(dimload_target_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dimload service answers.

      - alert: DimloadTargetDown
        expr: max by (job) (dimload_target_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dimload service can read the target.

      - alert: DimloadRowsRejected
        expr: max by (job, dimension) (increase(dimload_rows_total{outcome="rejected"}[1d])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rows of {{ $labels.dimension }} were set aside within the last day."

      - alert: DimloadConfigRefused
        expr: dimload_config_ok == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a reload, and runs its old config."
