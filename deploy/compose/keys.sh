#!/bin/sh
# Generate API keys in the file $1 at first start, unless TOOLSOLVE_API_KEYS is set.
set -eu

if [ -n "${TOOLSOLVE_API_KEYS:-}" ]; then
    echo "Using the API keys in TOOLSOLVE_API_KEYS."
    exit
fi
umask 077
[ -s "$1" ] || toolsolve keys >"$1"
echo "To see the API keys (admin:ADMIN_KEY,USER_KEY): docker compose exec gateway cat $1"
