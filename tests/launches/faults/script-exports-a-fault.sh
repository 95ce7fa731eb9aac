# The script names a temporary directory that cannot be made.
# area: system
# culprit: any
# mpi: openmpi-5
# check: -- ./run.sh
# job: ./run.sh
source "$HERE/../launches/helpers.sh"
in_job run.sh <<'SCRIPT'
#!/bin/bash
export TMPDIR=/scratch/$USER
mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./ring
SCRIPT
