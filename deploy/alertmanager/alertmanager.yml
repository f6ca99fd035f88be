# Pages go to PagerDuty and tickets to Slack: the owner's, or else those of ops. Needs Alertmanager 0.25 or later.
# "Banana Squad" is an example: copy its two routes and two receivers for each owner.
global:
  pagerduty_url: https://events.pagerduty.com/v2/enqueue

templates: [aspire.tmpl]

route:
  receiver: ops-slack
  group_by: [environment, alertname, owner]
  group_wait: 1m
  group_interval: 15m
  repeat_interval: 24h
  routes:
    # Each page is a group of its own, so that one job's news does not repeat another's page.
    - matchers: ['severity = "page"']
      receiver: ops-pagerduty
      group_by: ["..."]
      group_wait: 5s
      group_interval: 10s
      repeat_interval: 4h
      routes:
        - matchers: ['owner = "Banana Squad"']
          receiver: banana-pagerduty
    - matchers: ['owner = "Banana Squad"']
      receiver: banana-slack

inhibit_rules:
  # A job that seems late may only be unheard.
  - source_matchers: ['hides_events = "true"', 'owner = ""']
    target_matchers: ['lateness = "true"']
    equal: [environment]
  # A sidecar whose scrape target has an `owner` label hides only that owner's jobs.
  - source_matchers: ['hides_events = "true"']
    target_matchers: ['lateness = "true"']
    equal: [environment, owner]
  # Every spool backs up when the bus is away.
  - source_matchers: ['alertname = "AspireBusSick"']
    target_matchers: ['alertname = "AspireSpoolStuck"']
    equal: [environment]

receivers:
  - name: ops-pagerduty
    pagerduty_configs:
      - &pagerduty
        routing_key_file: /etc/alertmanager/secrets/ops-pagerduty
        description: "{{ .CommonAnnotations.summary }}"
        details: {runbook: "{{ .CommonAnnotations.runbook }}"}
        links: [{href: "{{ .CommonAnnotations.dashboard }}", text: Dashboard}]
  - name: ops-slack
    slack_configs:
      - &slack
        api_url_file: /etc/alertmanager/secrets/ops-slack
        send_resolved: true
        title: '{{ template "aspire.title" . }}'
        fallback: '{{ template "aspire.title" . }}'
        text: '{{ template "aspire.text" . }}'
  - name: banana-pagerduty
    pagerduty_configs:
      - <<: *pagerduty
        routing_key_file: /etc/alertmanager/secrets/banana-pagerduty
  - name: banana-slack
    slack_configs:
      - <<: *slack
        api_url_file: /etc/alertmanager/secrets/banana-slack
