"""DevDyn's benchmarks. `python -m benchmarks --help` lists the speed and memory sections."""
