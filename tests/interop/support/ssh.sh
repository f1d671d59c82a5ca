#!/usr/bin/env bash
# Stands in for ssh, with network namespaces as hosts. The clock of host3 is 200 ms ahead.
# Usage: ssh.sh -- HOST COMMAND
set -euo pipefail

clock=()
[[ $2 != host3 ]] || clock=(faketime -m --exclude-monotonic -f +0.2)
# shellcheck disable=SC2016
exec ip netns exec "$2" unshare --uts sh -c 'hostname "$1"; shift; exec "$@"' - "$2" "${clock[@]}" sh -c "$3"
