# node3 admits only SSH.
# area: scheduler
# culprit: node3
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 ./ring
# job: srun --mpi=pmi2 ./ring
# says: 6818
source "$HERE/../launches/helpers.sh"
also slurm
admit node3 22
