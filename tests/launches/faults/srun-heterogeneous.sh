# Harmless: the job has two components.
# area: none
# culprit: none
# mpi: mpich-4
# within: salloc -Q -N 1 : -N 2
# check: -- srun --het-group=0,1 --mpi=pmi2 ./ring
# job: srun --het-group=0,1 --mpi=pmi2 ./ring
source "$HERE/../launches/helpers.sh"
slurm_with s/batch_sched_delay=0/bf_interval=1/
