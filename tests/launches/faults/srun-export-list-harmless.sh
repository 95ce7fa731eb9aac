# Harmless: srun hands on just the variables that are needed.
# area: none
# culprit: none
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix --export=LD_LIBRARY_PATH,HOME ./ring
# job: srun --mpi=pmix --export=LD_LIBRARY_PATH,HOME ./ring
source "$HERE/../launches/helpers.sh"
also slurm
also library-from-module
