#!/bin/sh
# Generate Grafana's admin password at first start, then run the arguments as a command.
set -eu

file=$GF_SECURITY_ADMIN_PASSWORD__FILE
[ -s "$file" ] || (umask 077 && head -c 18 /dev/urandom | base64 >"$file")
echo "Sign in as admin. To see the password: docker compose exec grafana cat $file"
exec "$@"
