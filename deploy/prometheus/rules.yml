# Needs Prometheus 2.42 or later. docs/alerts.md has each alert's runbook, and rules_test.yml tests them.
#
# Alerts keep only the labels of the job or refresh, and `environment` if the targets have one. So an alert stays the same
# alert when its job moves to another replica.
groups:
  - name: aspire-jobs
    interval: 5s
    rules:
      # A service that has no count to give, or that has gone within the last day, has at least one shard unowned.
      - record: aspire:shards_unowned
        expr: |
          clamp_min(
            (max by (environment, service) (aspire_shards) > 0) - sum by (environment, service) (aspire_owned_shards), 0
          )
          or group by (environment, service) (last_over_time(aspire_shards[1d]))

      # While a service is blind, a series that is missing says nothing.
      - record: aspire:blind
        expr: max_over_time(aspire:shards_unowned[30s]) > 0

      # A replica that has lost its shards still serves its last values, so only those of an owner count.
      - record: aspire:job_finding
        expr: |
          max by (environment, name, owner, reason) (
            (
              aspire_job_page
              or label_replace(aspire_job_outlier == 1, "reason", "outlier", "", "")
              or label_replace(aspire_job_sla_status == 2, "reason", "sla_exceeded", "", "")
              or label_replace(aspire_job_overdue == 1, "reason", "overdue", "", "")
              or label_replace(aspire_job_deadline_at_risk == 1, "reason", "deadline_at_risk", "", "")
            )
            unless on (environment, instance, name) aspire_job_muted == 1
            and on (environment, instance) aspire_owned_shards > 0
          )

      - record: aspire:refresh_finding
        expr: |
          max by (environment, refresh, owner, reason) (
            (
              label_replace(aspire_refresh_failed == 1, "reason", "failed", "", "")
              or label_replace(aspire_refresh_overdue == 1, "reason", "overdue", "", "")
              or label_replace(aspire_refresh_blocked == 1, "reason", "blocked", "", "")
              or label_replace(aspire_refresh_paused == 1, "reason", "paused", "", "")
            )
            and on (environment, instance) aspire_owned_shards > 0
          )

      # A finding stands for 30 s more, which covers replicas scraped on either side of a rebalance, and for as long as
      # its service is blind: the second line reads this rule's own last result.
      - record: aspire:job_trouble
        expr: |
          max_over_time(aspire:job_finding[30s])
          or (aspire:job_trouble and on (environment) aspire:blind{service="stats"})

      - record: aspire:refresh_trouble
        expr: |
          max_over_time(aspire:refresh_finding[30s])
          or (aspire:refresh_trouble and on (environment) aspire:blind{service="trigger"})

      # A refresh is also reported as a job, and its failure should page once. The waits let trigger be scraped too.
      - alert: AspireJobFailed
        expr: |
          aspire:job_trouble{reason="failed"}
          unless on (environment, name, owner)
          label_replace(max_over_time(aspire:refresh_trouble{reason="failed"}[1m]), "name", "$1", "refresh", "(.*)")
        for: 20s
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} failed, and no retry is under way"
          runbook: docs/alerts.md#aspirejobfailed
          dashboard: &job_page >-
            {{ or $externalLabels.aspire_dashboard "http://localhost:7400" }}/{{ if ne $labels.name "_other"
            }}job?name={{ urlquery $labels.name }}{{ end }}

      - alert: AspireCheckFailed
        expr: aspire:job_trouble{reason="check_failed"}
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} found bad data"
          runbook: docs/alerts.md#aspirecheckfailed
          dashboard: *job_page

      - alert: AspireEmptyLoad
        expr: aspire:job_trouble{reason="empty_load"}
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} loaded no rows"
          runbook: docs/alerts.md#aspireemptyload
          dashboard: *job_page

      - alert: AspireDeadlineMissed
        expr: aspire:job_trouble{reason="deadline_missed"}
        labels: {severity: page, lateness: "true"}
        annotations:
          summary: "{{ $labels.name }} has missed its deadline"
          runbook: docs/alerts.md#aspiredeadlinemissed
          dashboard: *job_page

      - alert: AspireSlaAlert
        expr: aspire:job_trouble{reason="sla_alert"}
        labels: {severity: page, lateness: "true"}
        annotations:
          summary: "{{ $labels.name }} is past its SLA alert limit"
          runbook: docs/alerts.md#aspireslaalert
          dashboard: *job_page

      - alert: AspireRefreshFailed
        expr: aspire:refresh_trouble{reason="failed"}
        labels: {severity: page}
        annotations:
          summary: "Refresh {{ $labels.refresh }} failed"
          runbook: docs/alerts.md#aspirerefreshfailed
          dashboard: &refresh_page >-
            {{ or $externalLabels.aspire_dashboard "http://localhost:7400" }}/refresh?name={{ urlquery $labels.refresh }}

      - alert: AspireRefreshOverdue
        expr: aspire:refresh_trouble{reason="overdue"}
        labels: {severity: page, lateness: "true"}
        annotations:
          summary: "Refresh {{ $labels.refresh }} has missed its deadline"
          runbook: docs/alerts.md#aspirerefreshoverdue
          dashboard: *refresh_page

      - alert: AspireOutlier
        expr: |
          aspire:job_trouble{reason="outlier"}
          unless ignoring (reason) aspire:job_trouble{reason=~"empty_load|sla_alert"}
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.name }} reported a value outside its limits"
          runbook: docs/alerts.md#aspireoutlier
          dashboard: *job_page

      - alert: AspireSlaExceeded
        expr: aspire:job_trouble{reason="sla_exceeded"} unless ignoring (reason) aspire:job_trouble{reason="sla_alert"}
        for: 1m
        labels: {severity: ticket, lateness: "true"}
        annotations:
          summary: "{{ $labels.name }} is past its learned SLA alert limit, but within its usual range"
          runbook: docs/alerts.md#aspireslaexceeded
          dashboard: *job_page

      - alert: AspireJobStopped
        expr: aspire:job_trouble{reason="overdue"} unless ignoring (reason) aspire:job_trouble{reason="deadline_missed"}
        for: 1m
        labels: {severity: ticket, lateness: "true"}
        annotations:
          summary: "{{ $labels.name }} ran regularly and has stopped"
          runbook: docs/alerts.md#aspirejobstopped
          dashboard: *job_page

      - alert: AspireDeadlineAtRisk
        expr: aspire:job_trouble{reason="deadline_at_risk"}
        for: 1m
        labels: {severity: ticket, lateness: "true"}
        annotations:
          summary: "{{ $labels.name }} is expected to finish after its deadline"
          runbook: docs/alerts.md#aspiredeadlineatrisk
          dashboard: *job_page

      - alert: AspireRefreshBlocked
        expr: aspire:refresh_trouble{reason="blocked"}
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Refresh {{ $labels.refresh }} is held back by bad data"
          runbook: docs/alerts.md#aspirerefreshblocked
          dashboard: *refresh_page

      - alert: AspireRefreshPaused
        expr: aspire:refresh_trouble{reason="paused"}
        for: 24h
        labels: {severity: ticket}
        annotations:
          summary: "Refresh {{ $labels.refresh }} has been paused for a day"
          runbook: docs/alerts.md#aspirerefreshpaused
          dashboard: *refresh_page

  # The alerts labelled `hides_events` inhibit lateness. They outlast their cause, so that what was held up has arrived,
  # and its lateness has resolved, before the inhibition ends.
  - name: aspire-health
    interval: 15s
    rules:
      - alert: AspireBusSick
        expr: |
          group by (environment, service) (
            aspire:shards_unowned > 0
            or (time() - aspire_clock_timestamp_seconds > 120 and aspire_owned_shards > 0)
          )
          or absent(aspire_shards{service="stats"})
        for: 3m
        keep_firing_for: 3m
        labels: {severity: page, hides_events: '{{ eq $labels.service "stats" }}'}
        annotations:
          summary: "{{ $labels.service }} is down, cut off from the bus, or far behind it"
          runbook: docs/alerts.md#aspirebussick
          dashboard: &now_page '{{ or $externalLabels.aspire_dashboard "http://localhost:7400" }}/'

      - alert: AspireSidecarDown
        expr: |
          group by (environment, owner, instance) (up{job="aspire-sidecar"} == 0)
          or group by (environment) (last_over_time(up{job="aspire-sidecar"}[1d]))
          unless on (environment) up{job="aspire-sidecar"}
        for: 2m
        keep_firing_for: 3m
        labels: {severity: page, hides_events: "true"}
        annotations:
          summary: '{{ with $labels.instance }}The sidecar at {{ . }}{{ else }}Every sidecar{{ end }} is down'
          runbook: docs/alerts.md#aspiresidecardown
          dashboard: *now_page

      - alert: AspireSpoolStuck
        expr: group by (environment, owner, instance) (time() - (aspire_spool_oldest_timestamp_seconds > 0) > 120)
        keep_firing_for: 3m
        labels: {severity: page, hides_events: "true"}
        annotations:
          summary: "Events have waited over 2 minutes in the sidecar at {{ $labels.instance }}"
          runbook: docs/alerts.md#aspirespoolstuck
          dashboard: *now_page

      - alert: AspireSpoolRefusing
        expr: |
          group by (environment, owner, instance) (
            increase(aspire_sidecar_refused_total{reason=~"spool_full|disk"}[5m]) > 0
          )
        labels: {severity: page, hides_events: "true"}
        annotations:
          summary: "The sidecar at {{ $labels.instance }} cannot store events"
          runbook: docs/alerts.md#aspirespoolrefusing
          dashboard: *now_page

      - alert: AspireEventsRefused
        expr: |
          group by (environment, owner) (increase(aspire_sidecar_refused_total{reason!~"spool_full|disk"}[1h]) > 0)
        labels: {severity: ticket}
        annotations:
          summary: "A sidecar has refused bad events in the last hour"
          runbook: docs/alerts.md#aspireeventsrefused
          dashboard: *now_page

      - alert: AspireLogUnread
        expr: |
          group by (environment, owner, instance) (
            aspire_sidecar_follow_failing > 0 or increase(aspire_sidecar_follow_problems_total[1h]) > 0
          )
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The sidecar at {{ $labels.instance }} cannot read all of a log that it follows"
          runbook: docs/alerts.md#aspirelogunread
          dashboard: *now_page

      - alert: AspireDeadLetters
        expr: |
          group by (environment) (
            increase(aspire_dead_letters_total[1h]) > 0 or increase(aspire_spool_damaged_total[1h]) > 0
          )
        labels: {severity: ticket}
        annotations:
          summary: "Records were set aside as unreadable in the last hour"
          runbook: docs/alerts.md#aspiredeadletters
          dashboard: *now_page

      - alert: AspireBoundReached
        expr: |
          group by (environment) (
            max_over_time(aspire_jobs_over_cap[1h]) > 0
            or increase(aspire_stats_left_out_total[1h]) > 0
            or increase(aspire_trigger_events_refused_total[1h]) > 0
          )
        labels: {severity: ticket}
        annotations:
          summary: "A bound on jobs, parts or series has been reached"
          runbook: docs/alerts.md#aspireboundreached
          dashboard: *now_page

      - alert: AspireDashboardSick
        expr: group by (environment) (up{job="aspire-dashboard"} == 0 or aspire_dashboard_lag > 100000)
        for: 10m
        keep_firing_for: 3m
        labels: {severity: ticket}
        annotations:
          summary: "The dashboard is down or far behind"
          runbook: docs/alerts.md#aspiredashboardsick
          dashboard: *now_page

      - alert: AspireExportSick
        expr: group by (environment) (up{job="aspire-export"} == 0 or aspire_export_failing == 1)
        for: 10m
        keep_firing_for: 3m
        labels: {severity: ticket}
        annotations:
          summary: "The export to the search cluster is down or held up"
          runbook: docs/alerts.md#aspireexportsick
          dashboard: *now_page

      - alert: AspireExportRejected
        expr: group by (environment) (increase(aspire_export_records_total{result=~"rejected|unreadable"}[1h]) > 0)
        labels: {severity: ticket}
        annotations:
          summary: "Records were left out of the search cluster in the last hour"
          runbook: docs/alerts.md#aspireexportrejected
          dashboard: *now_page
