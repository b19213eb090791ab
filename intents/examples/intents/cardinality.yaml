intent: active-sources
measure: {cardinality: src_ip, every: 10s}
accuracy: {error: 2%}
