"""flowcube: network telemetry from sketches."""
