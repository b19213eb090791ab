intent: flow-sizes
measure: {distribution: [src_ip, dst_ip, protocol, src_port, dst_port], by: packets, every: 10s}
