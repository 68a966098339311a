# Prometheus alert rules.  The job that scrapes the gates is named "scrapegate".
# Each "runbook" is the section of the manual that says what to do.
groups:
  - name: scrapegate
    rules:
      - alert: ScrapegateDown
        expr: up{job="scrapegate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: docs/guides/alerts.md#scrapegatedown

      - alert: ScrapegateWithoutRedis
        expr: scrapegate_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from Redis, and its limits are not exact."
          runbook: docs/guides/alerts.md#scrapegatewithoutredis

      - alert: ScrapegateRedisIsUnsteady
        expr: rate(scrapegate_redis_fallbacks_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps deciding requests without Redis."
          runbook: docs/guides/alerts.md#scrapegateredisisunsteady

      - alert: ScrapegateRedisIsSlow
        expr: histogram_quantile(0.99, rate(scrapegate_redis_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Decisions of {{ $labels.instance }} wait more than 50 ms for Redis."
          runbook: docs/guides/alerts.md#scrapegateredisisslow

      # The other parts forget their oldest entries when they are full.
      - alert: ScrapegateMemoryIsNearlyFull
        expr: scrapegate_memory_used_ratio{part=~"windows|leases"} > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of room for {{ $labels.part }}. Raise scrapegate_memory."
          runbook: docs/guides/alerts.md#scrapegatememoryisnearlyfull

      - alert: ScrapegateIsUnavailable
        expr: rate(scrapegate_decisions_total{code="GATE_UNAVAILABLE"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses customers with 503."
          runbook: docs/guides/alerts.md#scrapegateisunavailable

      - alert: ScrapegateBackendIsFailing
        expr: |
          sum(rate(scrapegate_decisions_total{code=~"UPSTREAM_.*"}[5m]))
            / sum(rate(scrapegate_decisions_total{code=~"PASSED|UPSTREAM_.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of admitted requests get no answer from the backend."
          runbook: docs/guides/alerts.md#scrapegatebackendisfailing

      # Each server is judged by itself, also while another answers in its place.
      - alert: ScrapegateBackendServerIsFailing
        expr: |
          sum by (server) (rate(scrapegate_backend_tries_total{class=~"5xx|error"}[5m]))
            / sum by (server) (rate(scrapegate_backend_tries_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More than 10% of the tries of {{ $labels.server }} get a 5xx, or fail."
          runbook: docs/guides/alerts.md#scrapegatebackendserverisfailing

      - alert: ScrapegateCapacityIsReached
        expr: sum(rate(scrapegate_decisions_total{code="CAPACITY_EXCEEDED"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The backend pool refuses customers who are within their plans."
          runbook: docs/guides/alerts.md#scrapegatecapacityisreached

      - alert: ScrapegateEgressIsFull
        expr: rate(scrapegate_egress_connections_total{status="PROXY_BUSY"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The egress proxy of {{ $labels.instance }} is short of connections. Raise worker_connections."
          runbook: docs/guides/alerts.md#scrapegateegressisfull

      # What the proxy refuses on purpose is left out.  Some sites are always down.
      - alert: ScrapegateEgressIsFailing
        expr: |
          sum by (instance) (rate(scrapegate_egress_connections_total{
            status=~"NAME_NOT_RESOLVED|TARGET_UNREACHABLE|TARGET_TIMEOUT"}[5m]))
          > sum by (instance) (rate(scrapegate_egress_connections_total{status="PASSED"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The egress proxy of {{ $labels.instance }} fails to reach most of its targets."
          runbook: docs/guides/alerts.md#scrapegateegressisfailing

      # Every node reports the same figures from Redis, so each of the next four
      # fires once.
      - alert: ScrapegateHasNoRunner
        expr: max(scrapegate_runners) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No runner is alive. New jobs are refused, and stored ones wait."
          runbook: docs/guides/alerts.md#scrapegatehasnorunner

      - alert: ScrapegateClaimsAreFailing
        expr: max(max_over_time(scrapegate_claims_failing[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Runners cannot claim tasks. The admin API's health says why."
          runbook: docs/guides/alerts.md#scrapegateclaimsarefailing

      - alert: ScrapegateBacklogIsOld
        expr: max(scrapegate_backlog_age_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tasks wait more than a minute for a runner."
          runbook: docs/guides/alerts.md#scrapegatebacklogisold

      # The limits of a workspace's own plan, or of a site, are no trouble of the operator's.
      - alert: ScrapegateJobsAreWaiting
        expr: |
          max by (code) (scrapegate_waiting_jobs_by_reason{
            code!~"STORAGE_EXCEEDED|CREDITS_EXHAUSTED|CONCURRENCY_LIMIT_EXCEEDED|TARGET_BUSY"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Batches cannot go on because of {{ $labels.code }}."
          runbook: docs/guides/alerts.md#scrapegatejobsarewaiting

      - alert: ScrapegateDeliveriesAreFailing
        expr: sum(increase(scrapegate_failed_deliveries_total[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: "More than 10 deliveries were given up within an hour."
          runbook: docs/guides/alerts.md#scrapegatedeliveriesarefailing

      - alert: ScrapegateEventsAreLost
        expr: sum(increase(scrapegate_failed_events_total{receiver="operator"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "An event for scrapegate_events was given up. The error log names it."
          runbook: docs/guides/alerts.md#scrapegateeventsarelost

      - alert: ScrapegateSpoolIsNearlyFull
        expr: scrapegate_spool_free_bytes / scrapegate_spool_size_bytes < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Less than 15% of the spool of {{ $labels.instance }} is free."
          runbook: docs/guides/alerts.md#scrapegatespoolisnearlyfull

      - alert: ScrapegateSpoolIsAway
        expr: scrapegate_spool_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its spool."
          runbook: docs/guides/alerts.md#scrapegatespoolisaway

      - alert: ScrapegateTokensAreGuessed
        expr: sum(increase(scrapegate_refused_tokens_total[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: "Admin or metrics requests keep coming without the right token."
          runbook: docs/guides/alerts.md#scrapegatetokensareguessed
