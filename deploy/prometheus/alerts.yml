groups:
  - name: spotter
    rules:
      - alert: SpotterDown
        expr: up{job="spotter"} == 0 or absent(up{job="spotter"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Spotter does not answer at {{ or $labels.instance \"any address\" }}."

      - alert: SpotterRestarting
        expr: changes(process_start_time_seconds{job="spotter"}[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 15 minutes."

      # A client's own mistakes, such as a bad picture, are left to SpotterCameraFailing.
      - alert: SpotterFailing
        expr: |
          sum by (instance) (rate(spotter_requests_total{code=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED"}[5m]))
            / sum by (instance) (rate(spotter_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of requests."

      - alert: SpotterOverloaded
        expr: |
          sum by (instance) (rate(spotter_requests_total{code="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (instance) (rate(spotter_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of requests."

      - alert: SpotterSlow
        expr: histogram_quantile(0.99, rate(spotter_request_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} at the 99th percentile."

      - alert: SpotterReloadFailed
        expr: |
          increase(spotter_model_reload_failures_total[5m]) > 0
            unless increase(spotter_model_reloads_total[5m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its new models, and serves the old. See its log."

      - alert: SpotterDeviceFailed
        expr: spotter_device_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The OpenCL device of {{ $labels.instance }} has failed or hangs. See its log."

      # A camera moves among replicas, so these sum over them.
      - alert: SpotterCameraSkipping
        expr: |
          sum by (source) (rate(spotter_source_skips_total{source!=""}[5m]))
            / sum by (source) (rate(spotter_source_frames_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the frames of {{ $labels.source }} are skipped."

      - alert: SpotterCameraFailing
        expr: |
          sum by (source) (rate(spotter_source_errors_total{source!=""}[5m]))
            / sum by (source) (rate(spotter_source_frames_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the frames of {{ $labels.source }} fail."

      # Only a source that sent steadily counts as a camera. The alert ends after about an hour.
      - alert: SpotterCameraSilent
        expr: |
          sum by (source) (rate(spotter_source_frames_total{source!=""}[1h] offset 5m)) > 0.1
            unless sum by (source) (rate(spotter_source_frames_total[5m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has stopped sending frames."
