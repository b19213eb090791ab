# The devices to measure. Intents choose among them by attribute: role, site, vendor, model, os_version or labels.
devices:
  # With no interface, it counts the files given to `flowcube ingest`, which needs no privilege.
  local:
    role: edge
    # capture: {interfaces: [eth0]}

# Names for address ranges, for use in filters. `internal` decides whether a packet is inbound or outbound.
# prefixes:
#   internal: [192.0.2.0/24, 2001:db8::/32]
