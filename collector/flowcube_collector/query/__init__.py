"""Questions about a range of time, answered from reports and rollups."""
