# Run with: promtool test rules tests/dashboards/rules_test.yml
# A case without exp_alerts expects silence. Series have one value a minute.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: A critical incident is one alert through a restart that rewords it, and ends with it
    interval: 1m
    input_series:
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="relevance", severity="critical", feature="amount", since="row 500", summary="amount faded"}
        values: _ 1 1 1 stale
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="relevance", severity="critical", feature="amount", since="row 500", summary="amount faded more"}
        values: _ _ _ _ _ 1 1 stale
    alert_rule_test:
      - {alertname: DriftkeelDriftCritical, eval_time: 0m}
      - alertname: DriftkeelDriftCritical
        eval_time: 4m
        exp_alerts:
          - exp_labels: {stream: pay, incident: "3", kind: relevance, feature: amount, severity: critical}
            exp_annotations:
              summary: "pay: amount faded"
              description: Since row 500. This is incident 3, of kind relevance.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=1#driftkeeldriftcritical
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay#incident-3
      - alertname: DriftkeelDriftCritical
        eval_time: 5m
        exp_alerts:
          - exp_labels: {stream: pay, incident: "3", kind: relevance, feature: amount, severity: critical}
            exp_annotations:
              summary: "pay: amount faded more"
              description: Since row 500. This is incident 3, of kind relevance.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=1#driftkeeldriftcritical
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay#incident-3
      - {alertname: DriftkeelDriftWarning, eval_time: 5m}
      - {alertname: DriftkeelDriftCritical, eval_time: 10m}

  - name: A warning that names no feature
    interval: 1m
    input_series:
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="relevance", severity="warning", feature="", since="row 500", summary="The selection changed"}
        values: 1x5
    alert_rule_test:
      - alertname: DriftkeelDriftWarning
        eval_time: 1m
        exp_alerts:
          - exp_labels: {stream: pay, incident: "3", kind: relevance, severity: warning}
            exp_annotations:
              summary: "pay: The selection changed"
              description: Since row 500. This is incident 3, of kind relevance.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=2#driftkeeldriftwarning
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay#incident-3
      - {alertname: DriftkeelDriftCritical, eval_time: 1m}

  - name: An incident of severity info raises nothing
    interval: 1m
    input_series:
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="relevance", severity="info", feature="amount", since="row 500", summary="amount moved"}
        values: 1x5
    alert_rule_test:
      - {alertname: DriftkeelDriftCritical, eval_time: 3m}
      - {alertname: DriftkeelDriftWarning, eval_time: 3m}

  - name: A schema change is news for an hour
    interval: 1m
    input_series:
      - series: driftkeel_schema_change_timestamp_seconds{stream="pay", change="dropped", feature="amount"}
        values: 60x70
    alert_rule_test:
      - alertname: DriftkeelSchemaChanged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {stream: pay, change: dropped, feature: amount, severity: info}
            exp_annotations:
              summary: Column amount was dropped in pay
              description: The stream carries on. If the column matters, an incident says so.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=3#driftkeelschemachanged
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay
      - {alertname: DriftkeelSchemaChanged, eval_time: 62m}

  - name: A stream falls silent
    interval: 1m
    input_series:
      - series: driftkeel_stream_stale{stream="pay"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: DriftkeelStreamSilent, eval_time: 12m}
      - alertname: DriftkeelStreamSilent
        eval_time: 18m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: No rows are arriving in pay
              description: A change in this stream would go unseen.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=4#driftkeelstreamsilent
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: One reject in a thousand is normal, and one in ten is not
    interval: 1m
    input_series:
      - series: driftkeel_rows_total{stream="pay"}
        values: 0+1000x50
      - series: driftkeel_rejected_rows_total{stream="pay"}
        values: 0+1x30 130+100x19
    alert_rule_test:
      - {alertname: DriftkeelRowsRejected, eval_time: 30m}
      - alertname: DriftkeelRowsRejected
        eval_time: 45m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: Over 1% of the rows of pay are rejected
              description: They are in the quarantine, and are not judged.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=5#driftkeelrowsrejected
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: A source has a short outage, then a long one
    interval: 1m
    input_series:
      - series: driftkeel_source_up{stream="pay", source="rows"}
        values: 1 0 0 0 1 0x10
    alert_rule_test:
      - {alertname: DriftkeelSourceFailing, eval_time: 3m}
      - alertname: DriftkeelSourceFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {source: rows, stream: pay, severity: warning}
            exp_annotations:
              summary: pay cannot read its rows
              description: The daemon keeps trying, and resumes where it stopped.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=6#driftkeelsourcefailing
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A client's own mistakes do not count as refusals
    interval: 1m
    input_series:
      - series: driftkeel_ingest_requests_total{stream="pay", code="400"}
        values: 0+5x40
      - series: driftkeel_ingest_requests_total{stream="pay", code="429"}
        values: 0x20 5+5x19
    alert_rule_test:
      - {alertname: DriftkeelPushesRefused, eval_time: 20m}
      - alertname: DriftkeelPushesRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: Pushes to pay are being refused
              description: Rows are lost unless the producer retries.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=7#driftkeelpushesrefused
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A job fails
    interval: 1m
    input_series:
      - series: driftkeel_job_success{stream="pay", task="profile"}
        values: 1x15 0x15
    alert_rule_test:
      - {alertname: DriftkeelJobFailing, eval_time: 15m}
      - alertname: DriftkeelJobFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {task: profile, stream: pay, severity: warning}
            exp_annotations:
              summary: The profile job of pay fails or hangs
              description: What it computes is out of date. Other streams are not affected.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=8#driftkeeljobfailing
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A job hangs
    interval: 1m
    input_series:
      - series: driftkeel_job_success{stream="pay", task="profile"}
        values: 1x30
      - series: driftkeel_job_running_seconds{stream="pay", task="profile"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: DriftkeelJobFailing, eval_time: 15m}
      - alertname: DriftkeelJobFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {task: profile, stream: pay, severity: warning}
            exp_annotations:
              summary: The profile job of pay fails or hangs
              description: What it computes is out of date. Other streams are not affected.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=8#driftkeeljobfailing
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A busy webhook is not a failing one
    interval: 1m
    input_series:
      - series: driftkeel_webhook_pending_events{stream="pay"}
        values: 2x45
      - series: driftkeel_webhook_deliveries_total{stream="pay", outcome="failed"}
        values: 0x20 1+1x24
    alert_rule_test:
      - {alertname: DriftkeelWebhookFailing, eval_time: 20m}
      - alertname: DriftkeelWebhookFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: The webhook of pay does not take its events
              description: They are kept, and sent once it answers.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=9#driftkeelwebhookfailing
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A window is damaged
    interval: 1m
    input_series:
      - series: driftkeel_damaged_windows{stream="pay"}
        values: 0 0 1
    alert_rule_test:
      - {alertname: DriftkeelWindowsDamaged, eval_time: 1m}
      - alertname: DriftkeelWindowsDamaged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: Stored windows of pay are damaged
              description: The stream carries on without them.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=10#driftkeelwindowsdamaged
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A reload fails
    interval: 1m
    input_series:
      - series: driftkeel_config_success{instance="a:9464"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: DriftkeelConfigRefused, eval_time: 10m}
      - alertname: DriftkeelConfigRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9464", severity: warning}
            exp_annotations:
              summary: Driftkeel on a:9464 refused its new configuration
              description: The earlier one stays in force, but a restart would fail.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=11#driftkeelconfigrefused
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: The disk fills
    interval: 1m
    input_series:
      - series: driftkeel_ready{instance="a:9464"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: DriftkeelNotReady, eval_time: 10m}
      - alertname: DriftkeelNotReady
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9464", severity: critical}
            exp_annotations:
              summary: Driftkeel on a:9464 cannot store rows
              description: Pushes are refused and sources wait.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=12#driftkeelnotready
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: One of two daemons dies, and another program's outage is not ours
    interval: 1m
    input_series:
      - series: up{job="drift", instance="a:9464"}
        values: 1x5 0x10
      - series: driftkeel_build_info{job="drift", instance="a:9464"}
        values: 1x5 stale
      - series: up{job="drift", instance="b:9464"}
        values: 1x16
      - series: driftkeel_build_info{job="drift", instance="b:9464"}
        values: 1x16
      - series: up{job="node", instance="a:9100"}
        values: 0x16
    alert_rule_test:
      - {alertname: DriftkeelDown, eval_time: 5m}
      - alertname: DriftkeelDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: drift, instance: "a:9464", severity: critical}
            exp_annotations:
              summary: Driftkeel is down on a:9464
              description: Nothing is being watched, and its other alerts cannot fire.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=13#driftkeeldown
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A daemon that is down for over a day, beside one that is up
    interval: 1m
    input_series:
      - series: up{job="drift", instance="a:9464"}
        values: 1x5 0x1560 1x10
      - series: driftkeel_build_info{job="drift", instance="a:9464"}
        values: 1x5 stale
      - series: driftkeel_build_info{job="drift", instance="b:9464"}
        values: 1x1580
    alert_rule_test:
      - alertname: DriftkeelDown
        eval_time: 26h
        exp_alerts:
          - exp_labels: {job: drift, instance: "a:9464", severity: critical}
            exp_annotations:
              summary: Driftkeel is down on a:9464
              description: Nothing is being watched, and its other alerts cannot fire.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=13#driftkeeldown
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health
      - {alertname: DriftkeelDown, eval_time: 26h10m}

  - name: A daemon that is down for so long that only its alert remembers it
    interval: 1m
    input_series:
      - series: up{job="drift", instance="a:9464"}
        values: 0x1560
      - series: ALERTS{alertname="DriftkeelDown", job="drift", instance="a:9464"}
        values: 1 stale
    alert_rule_test:
      - alertname: DriftkeelDown
        eval_time: 26h
        exp_alerts:
          - exp_labels: {job: drift, instance: "a:9464", severity: critical}
            exp_annotations:
              summary: Driftkeel is down on a:9464
              description: Nothing is being watched, and its other alerts cannot fire.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=13#driftkeeldown
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: No daemon was ever scraped
    interval: 1m
    input_series:
      - series: up{job="drift", instance="a:9464"}
        values: 0x5
    alert_rule_test:
      - {alertname: DriftkeelDown, eval_time: 1m}
      - alertname: DriftkeelDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Driftkeel is down
              description: Nothing is being watched, and its other alerts cannot fire.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=13#driftkeeldown
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-health

  - name: A departure is told once it holds
    interval: 1m
    input_series:
      - series: driftkeel_recent_departure_ratio{stream="pay"}
        values: 0.9x9 1.4x10
    alert_rule_test:
      - {alertname: DriftkeelSelectionDeparted, eval_time: 12m}
      - alertname: DriftkeelSelectionDeparted
        eval_time: 18m
        exp_alerts:
          - exp_labels: {stream: pay, severity: info}
            exp_annotations:
              summary: The features' recent weights have left their baseline in pay
              description: If it matters, an incident says so.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=14#driftkeelselectiondeparted
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: A changed recurrent set is told, and noise is not
    interval: 1m
    input_series:
      - series: driftkeel_profile_verdict_info{stream="pay", outcome="changed"}
        values: _x10 1x10
      - series: driftkeel_profile_verdict_info{stream="pay", outcome="noise"}
        values: 1x9 stale
    alert_rule_test:
      - {alertname: DriftkeelRecurrentSetChanged, eval_time: 12m}
      - alertname: DriftkeelRecurrentSetChanged
        eval_time: 18m
        exp_alerts:
          - exp_labels: {stream: pay, outcome: changed, severity: info}
            exp_annotations:
              summary: Other features are being selected in pay
              description: This is more than noise or a swap between proxies.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=15#driftkeelrecurrentsetchanged
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: Overdue labels are one alert, and their incident raises no other
    interval: 1m
    input_series:
      - series: driftkeel_labels_overdue{stream="pay"}
        values: 0x9 1x10
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="labels", severity="warning", since="row 500", summary="labels have stopped"}
        values: _x10 1x10
    alert_rule_test:
      - {alertname: DriftkeelLabelsOverdue, eval_time: 12m}
      - {alertname: DriftkeelDriftWarning, eval_time: 18m}
      - alertname: DriftkeelLabelsOverdue
        eval_time: 18m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: The labels of pay have stopped or are late
              description: The model's performance is not being measured. Only its estimate is exported.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=16#driftkeellabelsoverdue
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-model?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: Labels that match no row are told, but not those that are briefly ahead of their rows
    interval: 1m
    input_series:
      - series: driftkeel_unmatched_labels_ratio{stream="pay"}
        values: 1x9 0x9 0.9x40
    alert_rule_test:
      - {alertname: DriftkeelLabelsUnmatched, eval_time: 40m}
      - alertname: DriftkeelLabelsUnmatched
        eval_time: 55m
        exp_alerts:
          - exp_labels: {stream: pay, severity: warning}
            exp_annotations:
              summary: Most labels of pay match no row
              description: They are kept, in case their rows are still to come.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=17#driftkeellabelsunmatched
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-model?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay

  - name: An alert carries its incident's segment
    interval: 1m
    input_series:
      - series: driftkeel_incident_info{stream="pay", incident="3", kind="quality", severity="warning", feature="km", segment="carrier = UA", since="row 500", summary="km is stuck"}
        values: 1x5
    alert_rule_test:
      - alertname: DriftkeelDriftWarning
        eval_time: 1m
        exp_alerts:
          - exp_labels: {stream: pay, incident: "3", kind: quality, feature: km, segment: carrier = UA, severity: warning}
            exp_annotations:
              summary: "pay: km is stuck"
              description: Since row 500. This is incident 3, of kind quality.
              runbook_url: http://127.0.0.1:3000/d/driftkeel-runbook?viewPanel=2#driftkeeldriftwarning
              dashboard_url: http://127.0.0.1:3000/d/driftkeel-stream?var-stream=pay
              page_url: http://127.0.0.1:9464/streams/pay#incident-3
