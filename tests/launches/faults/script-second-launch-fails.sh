# The script's second program is on a disk that node3 lacks.
# area: paths
# culprit: node3
# mpi: mpich-4
# check: -- ./run.sh
# job: ./run.sh
source "$HERE/../launches/helpers.sh"
for n in node1 node2; do on $n 'cp /home/user/job/ring /srv/solve'; done
in_job run.sh <<'SCRIPT'
#!/bin/sh
set -e
launch() { mpirun -f hosts.txt -ppn 1 -n 3 "$@"; }
launch hostname
launch /srv/solve
SCRIPT
