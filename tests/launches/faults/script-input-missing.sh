# The script's launch reads a file that does not exist.
# area: script paths
# culprit: any
# mpi: mpich-4
# check: -- ./run.sh
# job: ./run.sh
# says: input.txt
source "$HERE/../launches/helpers.sh"
in_job run.sh <<'SCRIPT'
#!/bin/bash
mpirun -f hosts.txt -ppn 1 -n 3 ./ring <input.txt
SCRIPT
