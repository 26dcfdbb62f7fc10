# For `promtool test rules`. Each alert is quiet while things are well, and fires once they are not.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - name: a healthy installation, with one failed call and one short-lived stuck pod
    interval: 1m
    input_series:
      - { series: 'apiserver_admission_webhook_fail_open_count{name="mutate.graceguard.dev"}', values: 0x10 1x50 }
      - { series: 'apiserver_admission_webhook_fail_open_count{name="another.example.com"}', values: 0+5x60 }
      - { series: graceguard_certificate_valid, values: 1x60 }
      - { series: graceguard_certificate_expiry_timestamp_seconds, values: 2592000x60 }
      - { series: graceguard_policy_valid, values: 1x60 }
      - { series: 'graceguard_stuck_pods{namespace="shop", cause="not-reaped"}', values: 1x3 stale }
      - { series: 'graceguard_stuck_objects{kind="Namespace"}', values: 0x60 }
      - { series: 'graceguard_watchdog_leader{pod="a"}', values: 1x20 0x40 }
      - { series: 'graceguard_watchdog_leader{pod="b"}', values: 0x21 1x39 }
      - { series: graceguard_watch_staleness_seconds, values: 90x60 }
      - { series: graceguard_notification_failures_total, values: 3x60 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: everything wrong while it runs
    interval: 1m
    input_series:
      - { series: 'apiserver_admission_webhook_fail_open_count{name="validate.graceguard.dev"}', values: 0+2x60 }
      - { series: 'graceguard_certificate_valid{pod="a"}', values: 0x60 }
      - { series: 'graceguard_certificate_valid{pod="b"}', values: 1x60 }
      - { series: graceguard_certificate_expiry_timestamp_seconds, values: 86400x60 }
      - { series: 'graceguard_policy_valid{pod="a"}', values: 0x60 }
      - { series: 'graceguard_policy_valid{pod="b"}', values: 1x60 }
      - { series: 'graceguard_ghost_pods{namespace="shop", node="worker-3"}', values: 1x60 }
      # The leader changes, and the alert does not start over.
      - { series: 'graceguard_stuck_pods{pod="a", namespace="shop", cause="node-unreachable"}', values: 2x55 stale }
      - { series: 'graceguard_stuck_pods{pod="b", namespace="shop", cause="node-unreachable"}', values: _x55 2x5 }
      - { series: 'graceguard_stuck_objects{kind="Namespace"}', values: 1x60 }
      - { series: graceguard_watchdog_leader, values: 0x60 }
      - { series: graceguard_watch_staleness_seconds, values: 0+60x60 }
      - { series: graceguard_notification_failures_total, values: 0+1x60 }
    alert_rule_test:
      - alertname: GraceguardPodsStuck
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, cause: node-unreachable }
            exp_annotations:
              summary: "Pods in shop are stuck in Terminating: node-unreachable."
              description: "Run: kubectl graceguard why -n shop"
              runbook_url: docs/causes/node-unreachable.md
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - { labels: '{alertname="GraceguardFailingOpen"}', value: 1 }
          - { labels: '{alertname="GraceguardCertificateExpiring"}', value: 1 }
          - { labels: '{alertname="GraceguardCertificateNotRenewable"}', value: 1 }
          - { labels: '{alertname="GraceguardPolicyRejected"}', value: 1 }
          - { labels: '{alertname="GraceguardPodsStuck"}', value: 1 }
          - { labels: '{alertname="GraceguardObjectsStuck"}', value: 1 }
          - { labels: '{alertname="GraceguardGhostPod"}', value: 1 }
          - { labels: '{alertname="GraceguardWatchdogDown"}', value: 1 }
          - { labels: '{alertname="GraceguardWatchStale"}', value: 1 }
          - { labels: '{alertname="GraceguardNotificationsFailing"}', value: 1 }

  - name: nothing left to scrape
    interval: 1m
    input_series:
      - { series: graceguard_certificate_valid, values: 1x10 stale }
      - { series: graceguard_watchdog_leader, values: 1x10 stale }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="GraceguardDown"}', value: 1 }
          - { labels: '{alertname="GraceguardWatchdogDown"}', value: 1 }
