# A Prometheus rule file. With monitoring.alerts, the chart makes a PrometheusRule of it.
groups:
  - name: graceguard-webhook
    rules:
      - alert: GraceguardFailingOpen
        # The API server's own count: a webhook cannot count the calls that never reached it.
        expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~"(validate|mutate).graceguard.dev"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls to {{ $labels.name }} fail, so requests pass unchecked.
          runbook_url: docs/troubleshooting.md#requests-pass-unchecked
      - alert: GraceguardDown
        expr: absent(graceguard_certificate_valid)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of the webhook can be scraped.
          runbook_url: docs/troubleshooting.md#requests-pass-unchecked
      - alert: GraceguardCertificateExpiring
        expr: min(graceguard_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate expires within a week, and requests will then pass unchecked.
          runbook_url: docs/troubleshooting.md#the-certificate-is-not-renewed
      - alert: GraceguardCertificateNotRenewable
        expr: min(graceguard_certificate_valid) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook cannot load or renew its certificate, and serves the last good one.
          runbook_url: docs/troubleshooting.md#the-certificate-is-not-renewed
      - alert: GraceguardPolicyRejected
        expr: min(graceguard_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy is not valid. The last good policy stays active, and no new graceguard pod can start.
          runbook_url: docs/troubleshooting.md#the-policy-is-rejected
  - name: graceguard-watchdog
    rules:
      - alert: GraceguardPodsStuck
        expr: max by (namespace, cause) (graceguard_stuck_pods) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pods in {{ $labels.namespace }} are stuck in Terminating: {{ $labels.cause }}."
          description: "Run: kubectl graceguard why -n {{ $labels.namespace }}"
          runbook_url: docs/causes/{{ $labels.cause }}.md
      - alert: GraceguardObjectsStuck
        expr: max by (kind) (graceguard_stuck_objects) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At least one {{ $labels.kind }} is stuck.
          runbook_url: docs/why.md
      - alert: GraceguardGhostPod
        expr: max by (namespace, node) (graceguard_ghost_pods) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A deleted pod is still running on node {{ $labels.node }}.
          description: "Run: kubectl graceguard why -A --all-kinds"
          runbook_url: docs/causes/ghost.md
      - alert: GraceguardWatchdogDown
        expr: absent(graceguard_watchdog_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No watchdog holds the Lease, so stuck pods are not reported.
          runbook_url: docs/troubleshooting.md#the-watchdog-is-silent
      - alert: GraceguardWatchStale
        expr: max(graceguard_watch_staleness_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watchdog has lost its watch on the API server, and may be missing stuck pods.
          runbook_url: docs/troubleshooting.md#the-watchdog-is-silent
      - alert: GraceguardNotificationsFailing
        expr: sum(increase(graceguard_notification_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The watchdog could not deliver a notification.
          runbook_url: docs/notifications.md
