# Prometheus rules for bftop. bftop has already waited out each fault's own limit, so critical alerts fire at once.
groups:
  - name: bftop
    rules:
      - alert: BifrostBlockStalled
        expr: bftop_finding{kind=~"stalled|ring_full"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.block }} has stalled in {{ $labels.pipeline }} on {{ $labels.host }}"
      - alert: BifrostNoData
        expr: bftop_finding{kind="no_data"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.block }} gets no data in {{ $labels.pipeline }} on {{ $labels.host }}"
      - alert: BifrostPipelineDied
        expr: bftop_finding{kind="exited", severity="critical"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} has died on {{ $labels.host }}"
      - alert: BifrostPacketLoss
        expr: bftop_finding{kind="packet_loss"} == 1
        for: 30s
        annotations:
          summary: "{{ $labels.block }} is losing packets in {{ $labels.pipeline }} on {{ $labels.host }}"
      - alert: BifrostBottleneck
        expr: bftop_finding{kind="bottleneck"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.block }} holds back {{ $labels.pipeline }} on {{ $labels.host }}"
      - alert: BifrostHostUnreadable
        expr: bftop_host_up == 0 or up{job="bftop"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "no samples from {{ or $labels.host $labels.instance }}"
