# The script changes directory, and its hostfile is not there.
# area: mpi paths hostfile
# culprit: any
# mpi: openmpi-5
# check: -- ./run.sh
# job: ./run.sh
# says: hosts.txt
source "$HERE/../launches/helpers.sh"
on node1 'install -d -o user /home/user/job/out'
in_job run.sh <<'SCRIPT'
#!/bin/bash
cd out
mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ../ring
SCRIPT
