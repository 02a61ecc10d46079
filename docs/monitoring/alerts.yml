# Alert rules for Prometheus. They expect the scrape job to be called "ringtide".
groups:
  - name: ringtide-server
    rules:
      - alert: RingtideDown
        expr: up{job="ringtide"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. Its /healthz and its log say why."
      - alert: RingtideDiskFull
        expr: ringtide_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes until its disk has room."
      - alert: RingtideDiskFilling
        expr: predict_linear(ringtide_disk_available_bytes[1h], 4 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within four hours."
      - alert: RingtideCheckpointFailing
        expr: ringtide_checkpoint_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Checkpoints fail on {{ $labels.instance }}, so its log keeps growing."
      - alert: RingtideUnreadableBlocks
        expr: increase(ringtide_cold_read_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read entries from its disk. Its log names the file."
      - alert: RingtideSlowSyncs
        expr: histogram_quantile(0.99, rate(ringtide_log_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs take over half a second on {{ $labels.instance }}."
      - alert: RingtideMemoryNearLimit
        expr: ringtide_memory_used_bytes / (ringtide_memory_limit_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 90% of maxmemory."
      - alert: RingtideClientsNearLimit
        expr: ringtide_clients / ringtide_clients_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has over 90% of maxclients."
      - alert: RingtideCoreSaturated
        expr: rate(ringtide_core_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} is over 90% busy."

  - name: ringtide-replication
    rules:
      - alert: RingtideNoMajority
        expr: ringtide_replication_has_majority == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a majority of its group."
      - alert: RingtideMemberDown
        expr: ringtide_replication_member_up == 0 and on (instance) ringtide_replication_role{role="leader"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The leader {{ $labels.instance }} does not hear from {{ $labels.member }}."
      - alert: RingtideReplicaBehind
        expr: ringtide_replication_member_lag_entries > 10000 and ringtide_replication_member_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is up, but far behind its group."
      - alert: RingtideFrequentElections
        expr: increase(ringtide_replication_elections_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The group of {{ $labels.instance }} keeps changing its leader. Look for stalls, or raise election-timeout-ms."

  - name: ringtide-messages
    rules:
      - alert: RingtideGroupFallingBehind
        expr: ringtide_group_lag > 10000 and deriv(ringtide_group_lag[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is far behind on {{ $labels.stream }}, and not catching up."
      - alert: RingtideEntryStuck
        expr: ringtide_group_longest_idle_seconds > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A consumer in {{ $labels.group }} has held an entry of {{ $labels.stream }} for ten minutes."
      - alert: RingtideDeadLetters
        expr: increase(ringtide_dead_letters_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Entries have used up their retries on {{ $labels.instance }}."
      - alert: RingtideDeadLetterFaults
        expr: increase(ringtide_dead_letter_faults_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A dead-letter stream on {{ $labels.instance }} cannot take entries."
      - alert: RingtideSubscribersDropped
        expr: increase(ringtide_dropped_subscribers_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has closed subscribers that read too slowly."
      - alert: RingtideGroupsOmitted
        expr: ringtide_groups_omitted > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Some groups on {{ $labels.instance }} have no series. Raise metrics-max-groups."
