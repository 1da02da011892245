#!/usr/bin/env bash
# Writes the Python stubs under the folder given. Run it through `make protos`.
set -euo pipefail
out=$1
# The code comes from an old compiler, because newer stubs refuse older protobuf runtimes.
# The type stubs come from the current one, which knows that a Duration takes a timedelta.
.tools/protoc/bin/python -m grpc_tools.protoc -Iprotos --python_out="$out" protos/turnkeep/v1/*.proto
.tools/protoc/bin/python -m grpc_tools.protoc -Iprotos --grpc_python_out="$out" protos/turnkeep/v1/{history,cache}.proto
.venv/bin/python -m grpc_tools.protoc -Iprotos --pyi_out="$out" protos/turnkeep/v1/*.proto
