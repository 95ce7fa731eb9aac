# Harmless: the task is a line of shell.
# area: none
# culprit: none
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 bash -c 'echo $SLURM_PROCID >/dev/null; nice -n 1 ./ring'
# job: srun --mpi=pmi2 bash -c 'echo $SLURM_PROCID >/dev/null; nice -n 1 ./ring'
source "$HERE/../launches/helpers.sh"
also slurm
