intent: dns-share
measure: {derive: 100 * inbound-dns / all-traffic, unit: percent, every: 10s}
