devices:
  edge-1: {role: edge, site: ams}
  edge-2: {role: edge, site: fra}
  core-1:
    role: core
    site: ams
    vendor: acme
    os_version: 4.10
    every: {cpu: 1m}
    export: {address: 192.0.2.1}
    snmp: {address: 192.0.2.1, community: {env: SNMP_COMMUNITY}}
links:
  - [edge-1:eth0, core-1:Ethernet1]
prefixes:
  internal: [192.0.2.0/24, 2001:db8::/32]
  monitoring: 192.0.2.48/30
