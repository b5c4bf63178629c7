# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a lane that is behind alerts, unless it is paused
    interval: 1m
    input_series:
      - { series: 'tidings_lane_oldest_age_seconds{channel="sms", priority="default"}', values: 0+60x20 }
      - { series: 'tidings_lane_oldest_age_seconds{channel="email", priority="default"}', values: 0+60x20 }
      - { series: 'tidings_lane_paused{channel="email", priority="default"}', values: 1+0x20 }
    alert_rule_test:
      - alertname: TidingsLaneBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket, channel: sms }
            exp_annotations: { summary: "sms is over five minutes behind. Check its providers, or add workers." }

  - name: slow login codes alert
    interval: 1m
    input_series:
      - { series: 'tidings_delivery_latency_seconds_bucket{priority="transactional", le="5.0"}', values: 0+90x20 }
      - { series: 'tidings_delivery_latency_seconds_bucket{priority="transactional", le="10.0"}', values: 0+100x20 }
      - { series: 'tidings_delivery_latency_seconds_bucket{priority="transactional", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - alertname: TidingsTransactionalSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Transactional messages take over 5 s at p99." }

  - name: a bounce rate needs a sample
    interval: 1m
    input_series:
      - { series: 'tidings_deliveries_finished_total{channel="email", status="sent"}', values: 0+50x20 }
      - { series: 'tidings_deliveries_finished_total{channel="email", reason="bounced"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: TidingsBounceRate, eval_time: 5m, exp_alerts: [] }
      - alertname: TidingsBounceRate
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "Over 5% of email bounces." }

  - name: a webhook alerts when live events wait, but not while an import's drain
    interval: 1m
    input_series:
      - { series: 'tidings_webhook_oldest_age_seconds{webhook="crm", priority="transactional"}', values: 0+60x20 }
      - { series: 'tidings_webhook_oldest_age_seconds{webhook="archive", priority="bulk"}', values: 0+60x20 }
    alert_rule_test:
      - alertname: TidingsWebhookBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket, webhook: crm }
            exp_annotations: { summary: "Webhook crm is not taking its events. See `tidings webhooks list`." }

  - name: dead events alert until they are replayed
    interval: 1m
    input_series:
      - { series: 'tidings_webhook_dead_events{webhook="crm"}', values: 3+0x60 0+0x5 }
    alert_rule_test:
      - alertname: TidingsDeadEvents
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: ticket, webhook: crm }
            exp_annotations: { summary: "Events for webhook crm have run out of tries. See `tidings webhooks replay`." }
      - { alertname: TidingsDeadEvents, eval_time: 62m, exp_alerts: [] }

  - name: dead letters alert until they are replayed
    interval: 1m
    input_series:
      - { series: tidings_dead_letters, values: 3+0x60 0+0x5 }
    alert_rule_test:
      - alertname: TidingsDeadLetters
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "Deliveries have run out of retries. See `tidings dead-letters`." }
      - { alertname: TidingsDeadLetters, eval_time: 62m, exp_alerts: [] }

  - name: a provider alerts when it takes nothing, but not when it refuses some
    interval: 1m
    input_series:
      - { series: 'tidings_provider_calls_total{provider="ses", outcome="rejected"}', values: 0+1x20 }
      - { series: 'tidings_provider_calls_total{provider="smtp", outcome="rejected"}', values: 0+1x20 }
      - { series: 'tidings_provider_calls_total{provider="smtp", outcome="accepted"}', values: 0+9x20 }
    alert_rule_test:
      - alertname: TidingsProviderFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket, provider: ses }
            exp_annotations: { summary: "ses has taken none of its recent calls. See `tidings lanes providers`." }
