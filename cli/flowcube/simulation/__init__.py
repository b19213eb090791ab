"""A seeded, simulated network that feeds the real pipeline. It alters devices, traffic and configuration only."""
