intent: all-traffic
measure: {total: bytes, every: 10s}
alerts:
  - {name: saturated, above: 9 Gbit/s, clear: 8 Gbit/s, for: 1m, severity: critical}
---
intent: inbound-dns
filter:
  direction: inbound
  protocol: [udp, tcp]
  port: 53
  except: {ip: monitoring}
measure: {total: bytes, every: 10s}
