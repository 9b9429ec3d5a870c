# Alert rules for Prometheus. They expect the nodes to be scraped as the job `doorbuster`, every 5 s or so.
# docs/monitoring.md says how to load them, and docs/operations.md what buyers see meanwhile.
groups:
  - name: doorbuster
    interval: 5s
    rules:
      - alert: DoorbusterNodeDown
        expr: up{job="doorbuster"} == 0
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: DoorbusterNodeNotReady
        expr: doorbuster_ready == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz and its log say why."

      - alert: DoorbusterCannotSell
        expr: absent(doorbuster_ready == 1 and on (instance) doorbuster_node{role!="worker"})
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: No node that takes purchases is ready.

      - alert: DoorbusterNoWorker
        expr: absent(doorbuster_ready == 1 and on (instance) doorbuster_node{role!="api"})
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: No node that stores orders is ready, so purchases stay queued.

      - alert: DoorbusterServerDown
        expr: max by (server) (doorbuster_server_up) == 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "No node reaches {{ $labels.server }}."

      - alert: DoorbusterLockNodeDown
        expr: max(doorbuster_lock_nodes_up) < max(doorbuster_lock_nodes)
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A lock node is down. Without a majority, nothing is warmed up, rebuilt or expired, and lines and events wait.

      - alert: DoorbusterJobStalled
        expr: time() - max by (name) (max_over_time(doorbuster_job_last_run_timestamp_seconds{name!="tidying"}[1h])) > 60
        labels: { severity: critical }
        annotations:
          summary: "The job {{ $labels.name }} has not finished a run for a minute."

      - alert: DoorbusterJobFailing
        expr: min by (name) (doorbuster_job_failed) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The job {{ $labels.name }} fails. The console's Locks page has the cause."

      - alert: DoorbusterClaimsStuck
        expr: max(doorbuster_backlog_claims) > 0 and sum(rate(doorbuster_orders_stored_total[30s])) == 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} claims are queued, and none is being stored."

      - alert: DoorbusterGateDisagrees
        expr: min(doorbuster_gate_difference_units) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "Gates and ledger disagree on {{ $value }} units. Run `doorbuster audit`."

      - alert: DoorbusterGateNotRebuilt
        expr: min(doorbuster_gates{state="rebuilding"}) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} listings sell nothing while they wait for a gate."

      - alert: DoorbusterPurchasesFailing
        expr: |
          sum(rate(doorbuster_purchase_answers_total{outcome=~"overloaded|unavailable|outcome_unknown|claim_failed"}[1m]))
            / sum(rate(doorbuster_purchase_answers_total[1m])) > 0.05
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of purchases get a 503."

      - alert: DoorbusterPurchasesSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(doorbuster_purchase_duration_seconds_bucket[1m]))) > 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: One purchase in a hundred takes over a second.

      - alert: DoorbusterInternalErrors
        expr: increase(doorbuster_failed_requests_total{code="internal"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} answered 500. Its log has the cause and the request id."

      - alert: DoorbusterConnectionsNearLimit
        expr: doorbuster_connections / doorbuster_connections_limit > 0.8
        for: 15s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its connections in use."

      - alert: DoorbusterDeadLetters
        expr: max(doorbuster_dead_letters) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} dead letters wait in the console."

      - alert: DoorbusterEventsLate
        expr: max(doorbuster_event_delay_seconds) > 900 or max(doorbuster_webhook_delay_seconds) > 900
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The shop has not heard of an event for {{ $value | humanizeDuration }}. See the webhooks and the job `events`.

      - alert: DoorbusterWebhookDeliveriesFailed
        expr: max(doorbuster_webhook_failed_deliveries) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} webhook deliveries failed their last attempt. Repair the endpoint and replay them."

      - alert: DoorbusterWebhookDisabled
        expr: max(doorbuster_webhooks_disabled) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} webhooks are disabled because their endpoint returned 410. Resume or delete them."

      - alert: DoorbusterRestoreUnconfirmed
        expr: max(doorbuster_restore_unconfirmed) > 0
        labels: { severity: critical }
        annotations:
          summary: The database was restored, lost commits or is a copy. Sales and webhooks are paused until an admin confirms.
