intent: port-bytes
scope: {role: core}
measure: {counter: in_bytes, unit: bytes, every: 30s}
checks:
  - {against: all-traffic, tolerance: 10%}
---
intent: cpu
scope: {role: core}
measure: {counter: cpu, unit: percent, every: 30s}
alerts:
  - {name: busy, above: 90%, clear: 80%, for: 5m}
