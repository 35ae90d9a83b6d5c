# For `promtool test rules`. In each case "bad" must raise the alert, and "good" must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="spotter", instance="bad"}', values: 1 0 0}
      - {series: 'up{job="spotter", instance="good"}', values: 1 1 0}
    alert_rule_test:
      - alertname: SpotterDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: spotter, instance: bad}
            exp_annotations: {summary: Spotter does not answer at bad.}

  - interval: 1m
    input_series:
      - {series: 'up{job="other", instance="good"}', values: 0x2}
    alert_rule_test:
      - alertname: SpotterDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: spotter}
            exp_annotations: {summary: Spotter does not answer at any address.}

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="spotter", instance="bad"}', values: 0+60x3}
      - {series: 'process_start_time_seconds{job="spotter", instance="good"}', values: 0 0 60 60}
      - {series: 'spotter_device_up{instance="bad"}', values: 1 0 0 0}
      - {series: 'spotter_device_up{instance="good"}', values: 1 0 1 1}
    alert_rule_test:
      - alertname: SpotterRestarting
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: spotter, instance: bad}
            exp_annotations: {summary: bad has restarted 3 times in 15 minutes.}
      - alertname: SpotterDeviceFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: The OpenCL device of bad has failed or hangs. See its log.}

  - interval: 1m
    input_series:
      - {series: 'spotter_requests_total{instance="bad", code="OK"}', values: 0+85x10}
      - {series: 'spotter_requests_total{instance="bad", code="INTERNAL"}', values: 0+5x10}
      - {series: 'spotter_requests_total{instance="bad", code="RESOURCE_EXHAUSTED"}', values: 0+10x10}
      - {series: 'spotter_requests_total{instance="good", code="INVALID_ARGUMENT"}', values: 0+200x10}
      - {series: 'spotter_requests_total{instance="good", code="INTERNAL"}', values: 0+1x10}
      - {series: 'spotter_requests_total{instance="good", code="RESOURCE_EXHAUSTED"}', values: 0+1x10}
      - {series: 'spotter_requests_total{instance="idle", code="INTERNAL"}', values: 7x10}
    alert_rule_test:
      - alertname: SpotterFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: bad fails 5% of requests.}
      - alertname: SpotterOverloaded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad refuses 10% of requests.}

  - interval: 1m
    input_series:
      - {series: 'spotter_request_duration_seconds_bucket{instance="bad", le="0.5"}', values: 0+98x15}
      - {series: 'spotter_request_duration_seconds_bucket{instance="bad", le="1"}', values: 0+100x15}
      - {series: 'spotter_request_duration_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x15}
      - {series: 'spotter_request_duration_seconds_bucket{instance="good", le="0.5"}', values: 0+199x15}
      - {series: 'spotter_request_duration_seconds_bucket{instance="good", le="1"}', values: 0+200x15}
      - {series: 'spotter_request_duration_seconds_bucket{instance="good", le="+Inf"}', values: 0+200x15}
    alert_rule_test:
      - alertname: SpotterSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad takes 750ms at the 99th percentile.}

  # "good" saw a half-copied file, and then the whole one.
  - interval: 1m
    input_series:
      - {series: 'spotter_model_reload_failures_total{instance="bad"}', values: 0+1x4}
      - {series: 'spotter_model_reloads_total{instance="bad"}', values: 0x4}
      - {series: 'spotter_model_reload_failures_total{instance="good"}', values: 0 1x3}
      - {series: 'spotter_model_reloads_total{instance="good"}', values: 0 1x3}
    alert_rule_test:
      - alertname: SpotterReloadFailed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: "bad cannot load its new models, and serves the old. See its log."}

  - interval: 1m
    input_series:
      - {series: 'spotter_source_frames_total{source="bad"}', values: 0+100x15}
      - {series: 'spotter_source_skips_total{source="bad"}', values: 0+50x15}
      - {series: 'spotter_source_errors_total{source="bad"}', values: 0+20x15}
      - {series: 'spotter_source_frames_total{source="good"}', values: 0+100x15}
      - {series: 'spotter_source_skips_total{source="good"}', values: 0+20x15}
      - {series: 'spotter_source_errors_total{source="good"}', values: 0+5x15}
    alert_rule_test:
      - alertname: SpotterCameraSkipping
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, source: bad}
            exp_annotations: {summary: 50% of the frames of bad are skipped.}
      - alertname: SpotterCameraFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, source: bad}
            exp_annotations: {summary: 20% of the frames of bad fail.}

  # "good" moves to another replica, and "visitor" sent a few pictures.
  - interval: 1m
    input_series:
      - {series: 'spotter_source_frames_total{instance="a", source="bad"}', values: 0+600x20 12000x10}
      - {series: 'spotter_source_frames_total{instance="a", source="good"}', values: 0+600x20 12000x10}
      - {series: 'spotter_source_frames_total{instance="b", source="good"}', values: _x20 0+600x10}
      - {series: 'spotter_source_frames_total{instance="a", source="visitor"}', values: 0+1x20 20x10}
    alert_rule_test:
      - alertname: SpotterCameraSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, source: bad}
            exp_annotations: {summary: bad has stopped sending frames.}
