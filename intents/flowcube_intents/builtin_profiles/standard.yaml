# IF-MIB, HOST-RESOURCES-MIB and LLDP-MIB, which most devices have.
profile: builtin-standard
counters:
  in_bytes: {oid: 1.3.6.1.2.1.31.1.1.1.6, unit: bytes, names: &ifName 1.3.6.1.2.1.31.1.1.1.1, resets: &resets 1.3.6.1.2.1.31.1.1.1.19}
  out_bytes: {oid: 1.3.6.1.2.1.31.1.1.1.10, unit: bytes, names: *ifName, resets: *resets}
  in_unicast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.7, unit: packets, names: *ifName, resets: *resets}
  out_unicast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.11, unit: packets, names: *ifName, resets: *resets}
  in_multicast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.8, unit: packets, names: *ifName, resets: *resets}
  out_multicast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.12, unit: packets, names: *ifName, resets: *resets}
  in_broadcast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.9, unit: packets, names: *ifName, resets: *resets}
  out_broadcast_packets: {oid: 1.3.6.1.2.1.31.1.1.1.13, unit: packets, names: *ifName, resets: *resets}
  in_discards: {oid: 1.3.6.1.2.1.2.2.1.13, width: 32, unit: packets, names: *ifName, resets: *resets}
  out_discards: {oid: 1.3.6.1.2.1.2.2.1.19, width: 32, unit: packets, names: *ifName, resets: *resets}
  in_errors: {oid: 1.3.6.1.2.1.2.2.1.14, width: 32, unit: packets, names: *ifName, resets: *resets}
  out_errors: {oid: 1.3.6.1.2.1.2.2.1.20, width: 32, unit: packets, names: *ifName, resets: *resets}
  cpu: {oid: 1.3.6.1.2.1.25.3.3.1.2, kind: gauge, unit: percent}
facts:
  os_version: {oid: 1.3.6.1.2.1.1.1.0, pattern: '(?i)(?:\bversion:? |^Linux \S+ )v?([0-9][\w.()-]*)'}
  lldp_local_port: {oid: 1.0.8802.1.1.2.1.3.7.1.3}
  lldp_remote_device: {oid: 1.0.8802.1.1.2.1.4.1.1.9}
  lldp_remote_port: {oid: 1.0.8802.1.1.2.1.4.1.1.7}
