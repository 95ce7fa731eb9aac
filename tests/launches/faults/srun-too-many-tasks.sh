# The line asks for more tasks than the job has CPUs.
# area: placement scheduler
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix -n 20 ./ring
# job: srun --mpi=pmix -n 20 ./ring
source "$HERE/../launches/helpers.sh"
also slurm
