"""What the API offers, one module per subject. The command line calls the same functions."""
