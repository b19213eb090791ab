# A flood on one victim makes this fall; a scan makes it rise.
intent: destination-entropy
measure: {entropy: dst_ip, by: packets, every: 10s}
