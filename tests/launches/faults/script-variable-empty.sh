# A variable on the launch line is not set.
# area: mpi script
# culprit: any
# mpi: openmpi-4
# check: -- ./run.sh
# job: ./run.sh
source "$HERE/../launches/helpers.sh"
in_job run.sh <<'SCRIPT'
#!/bin/bash
RANKS=3
mpirun --hostfile hosts.txt -n $NP ./ring
SCRIPT
