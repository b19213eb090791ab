# Tuned for a flood of one-packet flows, at the cost of wider bounds on ordinary traffic.
intent: flood-sources
measure: {top: 100, by: packets, per: src_ip, every: 10s}
accuracy: {for_flows_above: 1%, error: 10%, under_flood: true}
