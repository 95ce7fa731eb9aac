# The line asks for a GPU that the job lacks.
# area: scheduler mpi
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix --gres=gpu:1 ./ring
# job: srun --mpi=pmix --gres=gpu:1 ./ring
source "$HERE/../launches/helpers.sh"
also slurm
