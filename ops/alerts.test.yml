# promtool test rules ops/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - name: the only worker goes while claims are queued
    interval: 5s
    input_series:
      - { series: 'doorbuster_node{instance="a", role="api"}', values: 1x60 }
      - { series: 'doorbuster_ready{instance="a"}', values: 1x60 }
      - { series: 'doorbuster_orders_stored_total{instance="a"}', values: 0x60 }
      - { series: 'doorbuster_backlog_claims{instance="a"}', values: 40x60 }
      - { series: 'doorbuster_node{instance="w", role="worker"}', values: 1x20 stale }
      - { series: 'doorbuster_ready{instance="w"}', values: 1x20 stale }
      - { series: 'doorbuster_orders_stored_total{instance="w"}', values: 0+500x20 stale }
    alert_rule_test:
      - { eval_time: 90s, alertname: DoorbusterNoWorker, exp_alerts: [] }
      - { eval_time: 90s, alertname: DoorbusterClaimsStuck, exp_alerts: [] }
      - { eval_time: 3m, alertname: DoorbusterCannotSell, exp_alerts: [] }
      - eval_time: 3m
        alertname: DoorbusterNoWorker
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No node that stores orders is ready, so purchases stay queued." }
      - eval_time: 3m
        alertname: DoorbusterClaimsStuck
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "40 claims are queued, and none is being stored." }

  - name: sold out is no failure, and a 503 is
    interval: 5s
    input_series:
      - { series: 'doorbuster_purchase_answers_total{outcome="sold_out"}', values: 0+900x80 }
      - { series: 'doorbuster_purchase_answers_total{outcome="unavailable"}', values: 0x30 100+100x50 }
    alert_rule_test:
      - { eval_time: 2m, alertname: DoorbusterPurchasesFailing, exp_alerts: [] }
      - eval_time: 6m
        alertname: DoorbusterPurchasesFailing
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 10% of purchases get a 503. }

  - name: an endpoint has been down for a quarter of an hour
    interval: 1m
    input_series:
      - { series: doorbuster_event_delay_seconds, values: 0x20 }
      - { series: doorbuster_webhook_delay_seconds, values: 0+60x20 }
    alert_rule_test:
      - { eval_time: 15m, alertname: DoorbusterEventsLate, exp_alerts: [] }
      - eval_time: 18m
        alertname: DoorbusterEventsLate
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The shop has not heard of an event for 18m 0s. See the webhooks and the job `events`.

  - name: deliveries fail their last attempt and are replayed
    interval: 1m
    input_series:
      - { series: 'doorbuster_webhook_failed_deliveries{instance="a"}', values: 0 0 3 3 0 }
      - { series: 'doorbuster_webhook_failed_deliveries{instance="b"}', values: 0 0 3 3 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: DoorbusterWebhookDeliveriesFailed, exp_alerts: [] }
      - eval_time: 3m
        alertname: DoorbusterWebhookDeliveriesFailed
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 3 webhook deliveries failed their last attempt. Repair the endpoint and replay them.
      - { eval_time: 4m, alertname: DoorbusterWebhookDeliveriesFailed, exp_alerts: [] }

  - name: endpoints return 410 and their webhooks are resumed
    interval: 1m
    input_series:
      - { series: doorbuster_webhooks_disabled, values: 0 0 2 2 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: DoorbusterWebhookDisabled, exp_alerts: [] }
      - eval_time: 3m
        alertname: DoorbusterWebhookDisabled
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 2 webhooks are disabled because their endpoint returned 410. Resume or delete them.
      - { eval_time: 4m, alertname: DoorbusterWebhookDisabled, exp_alerts: [] }

  - name: a restore is detected and confirmed
    interval: 1m
    input_series:
      - { series: doorbuster_restore_unconfirmed, values: 0 0 1 1 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: DoorbusterRestoreUnconfirmed, exp_alerts: [] }
      - eval_time: 2m
        alertname: DoorbusterRestoreUnconfirmed
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The database was restored, lost commits or is a copy. Sales and webhooks are paused until an admin confirms.
      - { eval_time: 4m, alertname: DoorbusterRestoreUnconfirmed, exp_alerts: [] }
