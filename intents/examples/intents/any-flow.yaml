# Stores a compressed sketch per window: flowcube query any-pair --where src_ip=10.0.0.1 --where dst_ip=192.0.2.1
intent: any-pair
measure: {any_flow: [src_ip, dst_ip], by: bytes, every: 1m}
budget: {memory: 256KiB}
keep: 7d
