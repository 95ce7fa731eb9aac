# Harmless: the script makes the directory and the program that it launches.
# area: none
# culprit: none
# mpi: mpich-4
# check: -- ./run.sh
# job: ./run.sh
# unsure: yes
source "$HERE/../launches/helpers.sh"
in_job run.sh <<'SCRIPT'
#!/bin/sh
mkdir -p out
cp ring out/solver
mpirun -f hosts.txt -ppn 1 -n 3 out/solver
SCRIPT
