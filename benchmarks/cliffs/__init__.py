"""The cliff finder: seeded random workloads, ranked by their share of the ceiling and against their best peer."""
