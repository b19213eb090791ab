"""Building, deploying and reading the P4 programs."""
