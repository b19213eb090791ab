# How flowcube itself runs. With nothing set, reports go straight into an embedded ClickHouse under .flowcube/,
# and the server listens on this machine only. docs/configuration.md lists every setting.

# server: {port: 8470}
