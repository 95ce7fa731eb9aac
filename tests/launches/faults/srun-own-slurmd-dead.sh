# slurmd has died on the launch host.
# area: scheduler
# culprit: node1
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: slurmd
source "$HERE/../launches/helpers.sh"
also slurm
on node1 'kill -9 $(cat /run/slurm/slurmd.pid)'
