# Prometheus alert rules for Levee. Name this file under rule_files, and scrape /metrics on each
# proxy's admin port.
groups:
  - name: levee
    rules:
      - alert: LeveeHitRateLow
        # Null markers and Bloom filters spare the database as hits do. A mapping with less than a
        # read a second has no rate worth the name.
        expr: |
          sum by (job, mapping) (
            rate(levee_hits_total[5m]) + rate(levee_null_hits_total[5m]) + rate(levee_bloom_rejections_total[5m])
          )
          /
          (
            sum by (job, mapping) (
              rate(levee_hits_total[5m]) + rate(levee_misses_total[5m]) + rate(levee_bloom_rejections_total[5m])
            ) > 1
          )
          < 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mapping }} has a hit rate of {{ $value | humanizePercentage }}"
          description: Check the mapping's ttl, Redis's evictions, and levee_failed_fills_total.

      - alert: LeveeBinlogLag
        expr: levee_binlog_lag_seconds > 5
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind the database"
          description: Readers may get old rows. The log of the proxy with levee_following at 1 says why.

      - alert: LeveeBreakerOpen
        # While the fault lasts, the breaker keeps going from open to recovering and back.
        expr: levee_breaker_state > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is refusing loads of {{ $labels.mapping }}"
          description: The database is down, slow or failing this query. Misses get DBBUSY.

      - alert: LeveeDeletesFailing
        expr: increase(levee_failed_deletes_total[5m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot delete changed keys"
          description: A primary is down or read-only, or Levee's Redis user lacks a permission.

      - alert: LeveeLoadsFailing
        expr: rate(levee_failed_loads_total[5m]) + rate(levee_refused_loads_total[5m]) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Readers of {{ $labels.mapping }} get errors from {{ $labels.instance }}"
          description: The status page lists the keys that keep failing, each with its error.

      - alert: LeveeFillsFailing
        expr: rate(levee_failed_fills_total[5m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Rows of {{ $labels.mapping }} are served but not stored"
          description: Redis is full, read-only or down, so every read is a load.

      - alert: LeveeRedisPrimaryDown
        expr: levee_node_up{role="primary"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis at {{ $labels.node }}"

      - alert: LeveeReloadFailed
        expr: increase(levee_failed_reloads_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused a new config, and runs on the old one"
