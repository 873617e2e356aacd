"""Known changes to a scan, shared by the simulation, training and the benchmarks."""
