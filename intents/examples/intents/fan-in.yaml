# How many different sources reach each destination.
intent: fan-in
owner: security
measure: {distinct: src_ip, per: dst_ip, top: 20, every: 10s}
accuracy: {error: 10%}
alerts:
  - {name: many-sources, above: 5000, clear: 2500, for: 20s}
