# Prometheus alert rules.  The job that scrapes the gates is named "scrapegate".
groups:
  - name: scrapegate
    rules:
      - alert: ScrapegateDown
        expr: up{job="scrapegate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: ScrapegateWithoutRedis
        expr: scrapegate_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from Redis, and its limits are not exact."

      - alert: ScrapegateRedisIsUnsteady
        expr: rate(scrapegate_redis_fallbacks_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps deciding requests without Redis."

      - alert: ScrapegateRedisIsSlow
        expr: histogram_quantile(0.99, rate(scrapegate_redis_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Decisions of {{ $labels.instance }} wait more than 50 ms for Redis."

      # The other parts forget their oldest entries when they are full.
      - alert: ScrapegateMemoryIsNearlyFull
        expr: scrapegate_memory_used_ratio{part=~"windows|leases"} > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of room for {{ $labels.part }}. Raise scrapegate_memory."

      - alert: ScrapegateIsUnavailable
        expr: rate(scrapegate_decisions_total{code="GATE_UNAVAILABLE"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses customers with 503."

      - alert: ScrapegateBackendIsFailing
        expr: |
          sum(rate(scrapegate_decisions_total{code=~"UPSTREAM_.*"}[5m]))
            / sum(rate(scrapegate_decisions_total{code=~"PASSED|UPSTREAM_.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of admitted requests get no answer from the backend."

      - alert: ScrapegateCapacityIsReached
        expr: sum(rate(scrapegate_decisions_total{code="CAPACITY_EXCEEDED"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The backend pool refuses customers who are within their plans."

      - alert: ScrapegateTokensAreGuessed
        expr: sum(increase(scrapegate_refused_tokens_total[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: "Admin or metrics requests keep coming without the right token."
