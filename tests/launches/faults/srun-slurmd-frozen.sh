# slurmd is suspended on node2.
# area: scheduler
# culprit: node2
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: slurmd
source "$HERE/../launches/helpers.sh"
also slurm
on node2 'kill -STOP $(cat /run/slurm/slurmd.pid)'
