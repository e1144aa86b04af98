# Prometheus alert rules, for a scrape job named nextpick. See docs/monitoring.md.
groups:
  - name: nextpick
    rules:
      - alert: NextpickDown
        expr: absent(up{job="nextpick"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers Prometheus. Check the service, and the scrape's API key.

      - alert: NextpickErrors
        expr: |
          sum by (job) (rate(nextpick_request_seconds_count{status=~"5.."}[5m]))
            / sum by (job) (rate(nextpick_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail. A 503 is overload or the store; the log has each 500.

      - alert: NextpickSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(nextpick_request_seconds_bucket{
            route=~"/recommend.*|/placements/.*/items|/items/.*/(similar|bought-together)"
          }[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One list in a hundred takes over 100 ms. Add workers, or check the store.

      - alert: NextpickStoreDown
        expr: nextpick_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store does not answer. Lists ignore recent clicks, and events are refused.

      - alert: NextpickEventsRefused
        expr: nextpick_store_writable == 0 and nextpick_store_up == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store refuses events. /ready says why.

      - alert: NextpickLogFilling
        # Four fifths of the default --max-log-events.
        expr: max by (job) (nextpick_log_events) > 4e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store's log is nearly full. Archive it with `nextpick events --trim`.

      - alert: NextpickCrowdBehind
        expr: nextpick_crowd_lag_seconds > 60 and nextpick_store_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A worker is over a minute behind the events, so its trends are stale.

      - alert: NextpickModelRefused
        expr: nextpick_model_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The current version cannot be loaded, so an older one is served. The log says why.

      - alert: NextpickModelStale
        # Three missed daily trainings.
        expr: max by (job) (nextpick_model_age_seconds) > 3 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A served model is over three days old. Check the training, and the bucket if any.

      - alert: NextpickTrainingFailed
        # A model that the gate refuses is no fault, until the served one grows stale.
        expr: max by (job, reason) (nextpick_training_failed{reason!="refused"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A step of `nextpick run` keeps failing. GET /training says why.
