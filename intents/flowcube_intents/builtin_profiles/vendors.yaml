# cpmCPUTotal1minRev of CISCO-PROCESS-MIB.
profile: builtin-cisco
match: {vendor: cisco}
counters:
  cpu: {oid: 1.3.6.1.4.1.9.9.109.1.1.1.1.7, kind: gauge, unit: percent}
---
# jnxOperatingCPU of JUNIPER-MIB, cut to the routing engines. Junos gives an LLDP port's name as its description.
profile: builtin-juniper
match: {vendor: juniper}
counters:
  cpu: {oid: 1.3.6.1.4.1.2636.3.1.13.1.8.9, kind: gauge, unit: percent, names: 1.3.6.1.4.1.2636.3.1.13.1.5.9}
facts:
  os_version: {oid: 1.3.6.1.2.1.1.1.0, pattern: 'JUNOS ([0-9][\w.-]*)'}
  lldp_local_port: {oid: 1.0.8802.1.1.2.1.3.7.1.4}
