# The networks whose traffic rose or fell most from one window to the next.
intent: heavy-changes
measure: {changes: 20, by: bytes, per: src_ip/24/48, every: 10s}
