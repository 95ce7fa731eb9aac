# Harmless: the script has functions, arrays, defaults, and a file of settings that cures docker0.
# area: none
# culprit: none
# mpi: openmpi-4
# check: -- bash run.sh -n 3
# job: bash run.sh -n 3
source "$HERE/../launches/helpers.sh"
also docker-bridge
in_job site.sh <<'SCRIPT'
for layer in btl oob; do export "OMPI_MCA_${layer}_tcp_if_include=${IFACE:-eth0}"; done
SCRIPT
in_job run.sh <<'SCRIPT'
#!/usr/bin/env bash
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$here/site.sh"
while [[ $# -gt 0 ]]; do case $1 in -n) ranks=$2; shift 2 ;; *) echo "usage: $0 -n RANKS" >&2; exit 2 ;; esac; done
options=(--hostfile "$here/hosts.txt" --map-by node --bind-to none)
[[ -x $here/ring ]] || { echo "build it first" >&2; exit 1; }
echo "started at $(date)"
time mpirun "${options[@]}" -n "$((ranks * 1))" "$here/ring" 2>&1 | tee "log.$(date +%s)"
SCRIPT
