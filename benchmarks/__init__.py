"""otel-replay beside its peers and two baselines. docs/performance.md gives the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache" / "benchmarks"
