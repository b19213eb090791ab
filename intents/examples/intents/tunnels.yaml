# The hosts inside VXLAN, Geneve, GRE and other tunnels, rather than the tunnels' ends.
intent: tenants
header: inner
measure: {top: 20, per: src_ip, every: 10s}
