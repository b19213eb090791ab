# Exact, however small these flows are.
intent: named-flows
measure:
  flows:
    - {dst_ip: 192.0.2.1, dst_port: https}
    - {dst_ip: "2001:db8::c000:203", dst_port: dns}
  by: bytes
  every: 10s
