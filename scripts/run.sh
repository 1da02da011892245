#!/usr/bin/env bash
# Starts both services, and the proxy if an upstream is named. Run it through `make run`.
set -uo pipefail
programs=$1
[ -n "${TURNKEEP_UPSTREAM:-}" ] || exec "$programs/turnkeep-server" all

# Here TURNKEEP_LISTEN is the proxy's address.
TURNKEEP_LISTEN='' "$programs/turnkeep-server" all &
server=$!
# The services have the metrics address, and the proxy finds them wherever they were told to listen.
TURNKEEP_METRICS_LISTEN='' \
  TURNKEEP_HISTORY=${TURNKEEP_HISTORY_LISTEN:-${TURNKEEP_HISTORY:-}} \
  TURNKEEP_CACHE=${TURNKEEP_CACHE_LISTEN:-${TURNKEEP_CACHE:-}} \
  "$programs/turnkeep-proxy" &
proxy=$!

# The proxy goes first, since its last turns need the services.
stop() {
  kill "$proxy" 2>/dev/null
  wait "$proxy"
  status=$?
  kill "$server" 2>/dev/null
  wait "$server" && exit "$status"
  exit 1
}
trap stop INT TERM
# Not `wait -n`, which the bash of macOS lacks.
while kill -0 "$server" 2>/dev/null && kill -0 "$proxy" 2>/dev/null; do sleep 0.2; done
stop
