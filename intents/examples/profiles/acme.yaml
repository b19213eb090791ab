# From OS 4.10 on, this vendor counts in KiB. No intent has to know.
profile: acme
match: {vendor: acme, os_version: ">=4.10"}
counters:
  in_bytes: {oid: 1.3.6.1.4.1.32473.1.1.1, width: 64, unit: KiB, names: 1.3.6.1.2.1.31.1.1.1.1}
