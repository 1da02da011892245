"""Where the benchmarks keep what is slow to make. Any of it may be deleted."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KEPT = ROOT / ".tools/benchmarks"
PEERS = ROOT / ".tools/peers"
