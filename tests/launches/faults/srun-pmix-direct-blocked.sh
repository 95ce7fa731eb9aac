# The nodes admit only Slurm's ports, and those that Open MPI takes.
# area: scheduler
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: PMIX_DIRECT_CONN
source "$HERE/../launches/helpers.sh"
also slurm
for n in node2 node3; do admit $n 1-32767; done
