# Harmless: the program needs no variable.
# area: none
# culprit: none
# mpi: openmpi-4 mpich-4 intel
# within: salloc -Q -N 3
# check: -- srun --export=NONE ./ring
# job: srun --export=NONE ./ring
source "$HERE/../launches/helpers.sh"
slurm_with "s/MpiDefault=none/MpiDefault=$([[ $MPI = open* ]] && echo pmix || echo pmi2)/"
