# srun hands on the path of the libraries, but not HOME.
# area: mpi
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix --export=LD_LIBRARY_PATH ./ring
# job: srun --mpi=pmix --export=LD_LIBRARY_PATH ./ring
# says: HOME
source "$HERE/../launches/helpers.sh"
also slurm
also library-from-module
