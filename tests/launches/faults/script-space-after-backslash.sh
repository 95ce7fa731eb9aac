# A space follows the backslash that should join two lines.
# area: paths
# culprit: any
# mpi: openmpi-4
# check: -- ./run.sh
# job: ./run.sh
# says: space
source "$HERE/../launches/helpers.sh"
in_job run.sh <<'SCRIPT'
#!/bin/bash -e
mpirun --hostfile hosts.txt -n 3 \ 
  ./ring
SCRIPT
