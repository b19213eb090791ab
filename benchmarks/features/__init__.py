"""The parts of `bench_features`."""
