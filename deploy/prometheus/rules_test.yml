# promtool test rules rules_test.yml
#
# Samples are a minute apart, unless a test says otherwise. `stale` is what Prometheus records when a scrape fails.
rule_files: [rules.yml]
evaluation_interval: 5s
group_eval_order: [aspire-jobs, aspire-health]

tests:
  - name: each reason pages, with a link that keeps the name as text
    interval: 1m
    external_labels: {aspire_dashboard: "https://aspire.example"}
    input_series:
      - {series: 'aspire_shards{service="stats",instance="a"}', values: 12x5}
      - {series: 'aspire_owned_shards{service="stats",instance="a"}', values: 12x5}
      - {series: 'aspire_job_page{instance="a",name="a&b c",owner="x",reason="failed"}', values: 1 1 stale}
      - {series: 'aspire_job_page{instance="a",name="_other",owner="x",reason="check_failed"}', values: 7 7 stale}
      - {series: 'aspire_job_page{instance="a",name="j",owner="x",reason="empty_load"}', values: 1 1 stale}
      - {series: 'aspire_job_page{instance="a",name="j",owner="x",reason="deadline_missed"}', values: 1 1 stale}
      - {series: 'aspire_job_page{instance="a",name="j",owner="x",reason="sla_alert"}', values: 1 1 stale}
      # A page is not also a ticket.
      - {series: 'aspire_job_outlier{instance="a",name="j",owner="x"}', values: 1 1 0}
      - {series: 'aspire_job_overdue{instance="a",name="j",owner="x"}', values: 1 1 0}
      - {series: 'aspire_job_sla_status{instance="a",name="j",owner="x"}', values: 2 2 0}
    alert_rule_test:
      - eval_time: 20s
        alertname: AspireJobFailed
        exp_alerts:
          - exp_labels: {name: a&b c, owner: x, reason: failed, severity: page}
            exp_annotations:
              summary: a&b c failed, and no retry is under way
              runbook: docs/alerts.md#aspirejobfailed
              dashboard: https://aspire.example/job?name=a%26b+c
      - eval_time: 0s
        alertname: AspireCheckFailed
        exp_alerts:
          - exp_labels: {name: _other, owner: x, reason: check_failed, severity: page}
            exp_annotations:
              summary: _other found bad data
              runbook: docs/alerts.md#aspirecheckfailed
              dashboard: https://aspire.example/
    promql_expr_test:
      - expr: &ever 'group by (alertname, severity) (max_over_time(ALERTS{alertstate="firing"}[2d]))'
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AspireJobFailed",severity="page"}', value: 1}
          - {labels: '{alertname="AspireCheckFailed",severity="page"}', value: 1}
          - {labels: '{alertname="AspireEmptyLoad",severity="page"}', value: 1}
          - {labels: '{alertname="AspireDeadlineMissed",severity="page"}', value: 1}
          - {labels: '{alertname="AspireSlaAlert",severity="page"}', value: 1}
      - {expr: ALERTS, eval_time: 2m35s, exp_samples: []}

  - name: other findings are tickets, unless the job is muted or only at Warning
    interval: 1m
    input_series:
      - {series: 'aspire_shards{service="stats",instance="a"}', values: 12x5}
      - {series: 'aspire_owned_shards{service="stats",instance="a"}', values: 12x5}
      - {series: 'aspire_job_outlier{instance="a",name="j"}', values: 1x5}
      - {series: 'aspire_job_overdue{instance="a",name="j"}', values: 1x5}
      - {series: 'aspire_job_sla_status{instance="a",name="j"}', values: 2x5}
      - {series: 'aspire_job_deadline_at_risk{instance="a",name="j"}', values: 1x5}
      - {series: 'aspire_job_muted{instance="a",name="j"}', values: 0x5}
      - {series: 'aspire_job_outlier{instance="a",name="muted"}', values: 1x5}
      - {series: 'aspire_job_muted{instance="a",name="muted"}', values: 1x5}
      - {series: 'aspire_job_sla_status{instance="a",name="slowish"}', values: 1x5}
    promql_expr_test:
      - expr: group by (alertname, name, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AspireOutlier",name="j",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireJobStopped",name="j",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireSlaExceeded",name="j",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireDeadlineAtRisk",name="j",severity="ticket"}', value: 1}

  - name: a page fires without a break through 40 minutes with no stats, and ends with its cause
    interval: 1m
    input_series:
      - {series: 'aspire_shards{service="stats",instance="old"}', values: 12 12 stale}
      - {series: 'aspire_owned_shards{service="stats",instance="old"}', values: 12 12 stale}
      - {series: 'aspire_job_page{instance="old",name="j",reason="failed"}', values: 1 1 stale}
      - {series: 'aspire_shards{service="stats",instance="new"}', values: _x40 0 12x20}
      - {series: 'aspire_owned_shards{service="stats",instance="new"}', values: _x40 0 0 12x19}
      - {series: 'aspire_job_page{instance="new",name="j",reason="failed"}', values: _x42 1x7 stale}
    promql_expr_test:
      # One alert, at every evaluation after its first 20 s.
      - expr: count_over_time(ALERTS{alertname="AspireJobFailed",alertstate="firing"}[1h])
        eval_time: 50m
        exp_samples:
          - labels: '{alertname="AspireJobFailed",alertstate="firing",name="j",reason="failed",severity="page"}'
            value: 597
      - expr: group by (service, hides_events) (ALERTS{alertname="AspireBusSick",alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{service="stats",hides_events="true"}', value: 1}]
      - {expr: ALERTS, eval_time: 51m, exp_samples: []}

  - name: a rebalance breaks no page, even when every scrape sees all shards owned
    interval: 15s
    input_series:
      - {series: 'aspire_shards{service="stats",instance="a"}', values: 12x20}
      - {series: 'aspire_shards{service="stats",instance="b"}', values: 12x20}
      - {series: 'aspire_owned_shards{service="stats",instance="a"}', values: 6x20}
      - {series: 'aspire_owned_shards{service="stats",instance="b"}', values: 6x20}
      - {series: 'aspire_job_page{instance="a",name="j",reason="failed"}', values: 1x3 stale}
      - {series: 'aspire_job_page{instance="b",name="j",reason="failed"}', values: _x5 1x15}
    promql_expr_test:
      - expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 5m
        exp_samples: [{labels: '{alertname="AspireJobFailed"}', value: 57}]

  - name: neither a replica that has lost its shards nor another environment's outage keeps a page open
    interval: 1m
    input_series:
      - {series: 'aspire_shards{environment="prod",service="stats",instance="a"}', values: 12x5}
      - {series: 'aspire_owned_shards{environment="prod",service="stats",instance="a"}', values: 12 0x4}
      - {series: 'aspire_owned_shards{environment="prod",service="stats",instance="b"}', values: 0 12x4}
      - {series: 'aspire_job_page{environment="prod",instance="a",name="j",reason="failed"}', values: 1x5}
      - {series: 'aspire_shards{environment="dev",service="stats",instance="c"}', values: 12 stale}
      - {series: 'aspire_owned_shards{environment="dev",service="stats",instance="c"}', values: 12 stale}
    promql_expr_test:
      - expr: &firing group by (alertname, environment) (ALERTS{alertstate="firing"})
        eval_time: 30s
        exp_samples: [{labels: '{alertname="AspireJobFailed",environment="prod"}', value: 1}]
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="AspireBusSick",environment="dev"}', value: 1}]

  - name: refresh alerts last through a failover, and a standby's idle clock is no fault
    interval: 1m
    input_series:
      - {series: 'aspire_shards{service="stats",instance="s"}', values: 12x20}
      - {series: 'aspire_owned_shards{service="stats",instance="s"}', values: 12x20}
      - {series: 'aspire_shards{service="trigger",instance="b"}', values: 1x20}
      - {series: 'aspire_owned_shards{service="trigger",instance="a"}', values: 1x9 stale}
      - {series: 'aspire_owned_shards{service="trigger",instance="b"}', values: 0x11 1x8}
      - {series: 'aspire_clock_timestamp_seconds{service="trigger",instance="b"}', values: 0x11 720+60x8}
      - {series: 'aspire_refresh_failed{instance="a",refresh="sales cube",owner="x"}', values: 1x9 stale}
      - {series: 'aspire_refresh_failed{instance="b",refresh="sales cube",owner="x"}', values: _x12 1x8}
      # The refresh's own run, whose failure is no second page.
      - {series: 'aspire_job_page{instance="s",name="sales cube",owner="x",reason="failed"}', values: 1x20}
      - {series: 'aspire_refresh_overdue{instance="a",refresh="r"}', values: 1 0 stale}
      - {series: 'aspire_refresh_blocked{instance="a",refresh="r"}', values: 1x6 0 stale}
      - {series: 'aspire_refresh_paused{instance="a",refresh="r"}', values: 1x6 0 stale}
    alert_rule_test:
      - eval_time: 11m
        alertname: AspireRefreshFailed
        exp_alerts:
          - exp_labels: {refresh: sales cube, owner: x, reason: failed, severity: page}
            exp_annotations:
              summary: Refresh sales cube failed
              runbook: docs/alerts.md#aspirerefreshfailed
              dashboard: http://localhost:7400/refresh?name=sales+cube
    promql_expr_test:
      - expr: sum(count_over_time(ALERTS{alertname="AspireRefreshFailed"}[1h]))
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 241}]
      - expr: *ever
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="AspireRefreshFailed",severity="page"}', value: 1}
          - {labels: '{alertname="AspireRefreshOverdue",severity="page"}', value: 1}
          - {labels: '{alertname="AspireRefreshBlocked",severity="ticket"}', value: 1}
      - expr: group(ALERTS{alertname="AspireRefreshPaused",alertstate="pending"})
        eval_time: 5m
        exp_samples: [{labels: "{}", value: 1}]

  - name: a healthy installation is quiet, and so is a short restart
    interval: 1m
    input_series:
      - {series: 'aspire_shards{service="stats",instance="a"}', values: 12x4 stale 0 12x8}
      - {series: 'aspire_owned_shards{service="stats",instance="a"}', values: 12x4 stale 0 12x8}
      - {series: 'aspire_clock_timestamp_seconds{service="stats",instance="a"}', values: 0+60x4 stale 0 420+60x8}
      - {series: 'up{job="aspire-sidecar",instance="c"}', values: 1x4 0 1x9}
      - {series: 'aspire_spool_oldest_timestamp_seconds{instance="c"}', values: 0x4 stale 300 0x8}
      - {series: 'aspire_dead_letters_total{instance="a"}', values: 5x4 stale 0x9}
    promql_expr_test:
      - {expr: *ever, eval_time: 15m, exp_samples: []}

  - name: each fault of the services has its alert
    interval: 1m
    input_series:
      - {series: 'aspire_shards{service="stats",instance="a"}', values: 12x15}
      - {series: 'aspire_owned_shards{service="stats",instance="a"}', values: 12x15}
      - {series: 'aspire_clock_timestamp_seconds{service="stats",instance="a"}', values: 0 60x14}
      - {series: 'up{job="aspire-sidecar",instance="c"}', values: 1 0x14}
      - {series: 'up{job="aspire-dashboard",instance="d"}', values: 1 0x14}
      - {series: 'aspire_spool_oldest_timestamp_seconds{instance="e"}', values: 0 60x14}
      - {series: 'aspire_sidecar_refused_total{instance="e",reason="spool_full"}', values: 0 1x14}
      - {series: 'aspire_sidecar_refused_total{instance="e",reason="invalid"}', values: 0 1x14}
      - {series: 'aspire_sidecar_follow_failing{instance="e"}', values: 0 1x14}
      - {series: 'aspire_dead_letters_total{instance="a"}', values: 0 1x14}
      - {series: 'aspire_jobs_over_cap{instance="a"}', values: 0 1x14}
      - {series: 'aspire_export_failing{instance="f"}', values: 0 1x14}
      - {series: 'aspire_export_records_total{instance="f",result="rejected"}', values: 0 1x14}
    promql_expr_test:
      - expr: *ever
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="AspireBusSick",severity="page"}', value: 1}
          - {labels: '{alertname="AspireSidecarDown",severity="page"}', value: 1}
          - {labels: '{alertname="AspireSpoolStuck",severity="page"}', value: 1}
          - {labels: '{alertname="AspireSpoolRefusing",severity="page"}', value: 1}
          - {labels: '{alertname="AspireEventsRefused",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireLogUnread",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireDeadLetters",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireBoundReached",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireDashboardSick",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireExportSick",severity="ticket"}', value: 1}
          - {labels: '{alertname="AspireExportRejected",severity="ticket"}', value: 1}

  - name: targets that are never found, or that vanish, page too
    interval: 1m
    input_series:
      - {series: 'up{job="aspire-sidecar",instance="c"}', values: 1 stale}
    promql_expr_test:
      - expr: *ever
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AspireBusSick",severity="page"}', value: 1}
          - {labels: '{alertname="AspireSidecarDown",severity="page"}', value: 1}
