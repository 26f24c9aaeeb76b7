# Prometheus alert rules for the metrics at /api/v1/metrics, scraped by a job named audition.
# `page` needs someone now, and `ticket` can wait for working hours. See docs/reference/operations.md.
# Every gateway reports the same, so each rule takes one value for the job.
groups:
  - name: audition
    rules:
      - alert: AuditionDown
        expr: max by (job) (up{job="audition"}) == 0 or absent(up{job="audition"})
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No gateway gives its metrics, so no other alert can fire.
          action: >-
            Ask the gateway's /health whether it and the registry are up. If they are, check that
            the monitor's key has not expired or been revoked.

      - alert: AuditionAirflowDown
        expr: max by (job) (audition_airflow_up) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Airflow's API does not answer Audition, so no new run starts.
          action: >-
            The gateway's log says why. Restart Airflow's API server, or mend Audition's login.
            Submissions are kept meanwhile.

      # While the API is down no heartbeat is seen, and the alert above has said so.
      - alert: AuditionSchedulerDown
        expr: >-
          min by (job) (audition_scheduler_heartbeat_age_seconds) > 120
          and max by (job) (audition_airflow_up) == 1
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Airflow's scheduler has no heartbeat, so no task starts.
          action: Read the scheduler's log, and restart it. Interrupted tasks then run again.

      - alert: AuditionTriggererDown
        expr: >-
          min by (job) (audition_triggerer_heartbeat_age_seconds) > 120
          and max by (job) (audition_airflow_up) == 1
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Airflow's triggerer has no heartbeat, so no task that waits goes on.
          action: Read the triggerer's log, and restart it.

      - alert: AuditionRunsNotStarting
        expr: >-
          max by (job) (audition_oldest_wait_seconds{reason="airflow"}) > 900
          and min by (job) (audition_scheduler_heartbeat_age_seconds) <= 120
        for: 10m
        labels: {severity: page}
        annotations:
          summary: The scheduler is alive, but a submission's run does not start.
          action: >-
            Read the log of the oldest pending submission, and run `audition doctor`. Look for a
            mistake in the settings, or for workers that are all down or busy.

      - alert: AuditionSweepStalled
        expr: >-
          min by (job) (audition_last_sweep_age_seconds)
            > 2 * max by (job) (audition_sweep_interval_seconds) + 900
          and min by (job) (audition_scheduler_heartbeat_age_seconds) <= 120
        for: 10m
        labels: {severity: page}
        annotations:
          summary: No sweep ends, so nothing that a crash left is repaired.
          action: Unpause the DAG audition_teardown, or read the log of its last sweep task.

      - alert: AuditionPlatformFaults
        expr: max by (job) (increase(audition_faults_total{owner="platform"}[1h])) > 2.5
        labels: {severity: page}
        annotations:
          summary: The platform has failed submissions three times or more within an hour.
          action: >-
            Find them with `audition status`, and read their logs. Once the cause is mended,
            `audition redeploy` or `audition evaluate` tries each again.

      # A close waits for the next run, and then for the last replies' scores and the count.
      - alert: AuditionCompetitionOverdue
        expr: >-
          max by (job) (audition_competition_overdue_seconds)
            > max by (job) (audition_retirement_interval_seconds) + 900
        labels: {severity: page}
        annotations:
          summary: A competition's votes have closed, and it has no result.
          action: Run `audition competition close NAME`. Late votes are refused meanwhile.

      - alert: AuditionSweepFailing
        expr: max by (job) (audition_last_sweep_errors) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: For an hour, each sweep has left something undone.
          action: The log of the last sweep task of audition_teardown lists its errors.

      # Entries that wait their turn are no outage.
      - alert: AuditionLongQueue
        expr: >-
          max by (job) (audition_oldest_wait_seconds{reason=~"capacity|next_stage"}) > 86400
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A submission has waited its turn for over a day.
          action: Its log says for what. Add capacity, or deactivate models that are not needed.

      - alert: AuditionIntakeLeftPaused
        expr: max by (job) (audition_oldest_wait_seconds{reason="intake"}) > 86400
        labels: {severity: ticket}
        annotations:
          summary: Paused intake has held a submission for over a day.
          action: >-
            If that is not meant, set Airflow's variable audition_intake to open, and unpause the
            DAG audition_submission.
