"""Measures Turnkeep beside an empty RPC and its peers: `python -m benchmarks --help`."""
