# These expect the scrape job to be named "tidings", and one installation in it.
groups:
  - name: tidings
    rules:
      - alert: TidingsDown
        expr: up{job="tidings"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot reach its store."

      - alert: TidingsStageFailing
        expr: tidings_stage_failing == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.stage }} is failing on {{ $labels.instance }}. Its log says why."

      - alert: TidingsTransactionalSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(tidings_delivery_latency_seconds_bucket{priority="transactional"}[5m]))) > 5
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Transactional messages take over 5 s at p99."

      - alert: TidingsTransactionalWaiting
        expr: max by (channel) (tidings_lane_oldest_age_seconds{priority="transactional"}) > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Transactional {{ $labels.channel }} is not leaving."

      - alert: TidingsLaneBehind
        expr: |
          max by (channel) (tidings_lane_oldest_age_seconds{priority="default"}) > 300
          unless max by (channel) (tidings_lane_paused{priority="default"}) == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.channel }} is over five minutes behind. Check its providers, or add workers."

      - alert: TidingsSchedulerBehind
        expr: max by (priority) (tidings_scheduler_lag_seconds) > 60
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Held {{ $labels.priority }} deliveries are overdue. Check that a node has the scheduler role."

      - alert: TidingsProviderDown
        expr: max by (provider) (tidings_provider_breaker_open) == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.provider }} is down. See `tidings lanes providers`."

      - alert: TidingsProviderFailing
        expr: |
          sum by (provider) (increase(tidings_provider_calls_total{outcome!~"accepted|gone|deferred"}[15m])) > 4
          unless sum by (provider) (increase(tidings_provider_calls_total{outcome="accepted"}[15m])) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.provider }} has taken none of its recent calls. See `tidings lanes providers`."

      - alert: TidingsChildRestarting
        expr: increase(tidings_child_restarts_total[30m]) > 1
        labels: { severity: ticket }
        annotations:
          summary: "The child process of {{ $labels.instance }} keeps stopping. Its log says why."

      - alert: TidingsProviderMisconfigured
        expr: sum by (provider) (increase(tidings_provider_calls_total{outcome="misconfigured"}[10m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.provider }} refuses our credentials or settings."

      - alert: TidingsDeadLetters
        expr: max(tidings_dead_letters) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Deliveries have run out of retries. See `tidings dead-letters`."

      - alert: TidingsWebhookBehind
        expr: |
          max by (webhook) (tidings_webhook_oldest_age_seconds{priority!="bulk"}) > 300
          or max by (webhook) (tidings_webhook_oldest_age_seconds{priority="bulk"}) > 6 * 3600
          or max by (webhook) (tidings_webhook_breaker_open) == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Webhook {{ $labels.webhook }} is not taking its events. See `tidings webhooks list`."

      - alert: TidingsDeadEvents
        expr: max by (webhook) (tidings_webhook_dead_events) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Events for webhook {{ $labels.webhook }} have run out of tries. See `tidings webhooks replay`."

      - alert: TidingsBounceRate
        expr: |
          sum(increase(tidings_deliveries_finished_total{channel="email", reason=~"bounced|recipient_gone"}[6h]))
          / (sum(increase(tidings_deliveries_finished_total{channel="email", status="sent"}[6h])) > 500) > 0.05
        labels: { severity: ticket }
        annotations:
          summary: "Over 5% of email bounces."

      - alert: TidingsComplaintRate
        expr: |
          sum(increase(tidings_receipts_total{event="complained"}[6h]))
          / (sum(increase(tidings_deliveries_finished_total{channel="email", status="sent"}[6h])) > 500) > 0.003
        labels: { severity: ticket }
        annotations:
          summary: "Over 0.3% of email is reported as spam."
