"""The hardware and software that a run's figures belong to."""

import os
import platform
import re
import sqlite3
import subprocess
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.support.servers import tool

_PACKAGES = "turnkeep", "grpcio", "protobuf", "redis", "hiredis", "onnxruntime", "numpy"


def describe() -> dict[str, str]:
    redis = subprocess.check_output([tool("redis-server"), "--version"], text=True)
    return {
        "Processor": f"{_processor()}, {os.cpu_count()} logical cores",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "Load average at the start": f"{os.getloadavg()[0]:.2f}",
        "System": f"{platform.system()} {platform.release()}, {platform.machine()}",
        "Python": platform.python_version(),
        "Stores": f"Redis {re.findall(r'v=([0-9.]+)', redis)[0]}, SQLite {sqlite3.sqlite_version}",
        "Packages": ", ".join(f"{name} {version(name)}" for name in _PACKAGES),
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", details.read_text()) if details.exists() else []
    return names[0] if names else platform.processor() or "unknown"
