# Who is attacked, how, and from where. Set the thresholds above your busiest host's normal peak.
# Once the inventory names your `internal` prefixes, add `filter: {direction: inbound}` to each intent.
intent: ddos-victims
description: Destinations by bandwidth
owner: security
measure: {top: 20, by: bytes, per: dst_ip, every: 5s}
accuracy: {for_flows_above: 1%, error: 2%}
budget: {reserve: 512KiB}
alerts:
  - {name: bandwidth-flood, above: 1 Gbit/s, clear: 500 Mbit/s, for: 10s, severity: critical}
---
intent: ddos-victims-packets
description: Destinations by packet rate
owner: security
measure: {top: 20, by: packets, per: dst_ip, every: 5s}
accuracy: {for_flows_above: 1%, error: 2%}
budget: {reserve: 512KiB}
alerts:
  - {name: packet-flood, above: 200k packets/s, clear: 100k packets/s, for: 10s, severity: critical}
---
intent: ddos-victims-fan-in
description: Destinations by the number of different sources
owner: security
scope: {source: [capture, export]}  # XDP and P4 switches keep no distinct counts
measure: {distinct: src_ip, per: dst_ip, top: 20, every: 10s}
accuracy: {error: 10%}
keep: 7d
alerts:
  - {name: distributed-flood, above: 5000, clear: 2500, for: 10s, severity: critical}
---
intent: ddos-vectors
description: What each victim is sent; a reflection attack shows as its source port
owner: security
measure: {top: 50, by: packets, per: [dst_ip, protocol, src_port, tcp_flags], every: 10s}
budget: {memory: 2MiB}
keep: 7d
---
intent: ddos-sources
description: The networks that send the most packets
owner: security
measure: {top: 100, by: packets, per: src_ip/24/48, every: 10s}
accuracy: {for_flows_above: 0.5%, error: 10%}
budget: {reserve: 2MiB}
keep: 7d
