# The launch host admits SrunPortRange and the ranks' ports, and no others.
# area: scheduler
# culprit: node1
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 ./ring
# job: srun --mpi=pmi2 ./ring
# says: SrunPortRange
source "$HERE/../launches/helpers.sh"
slurm_with '/^MpiDefault/a SrunPortRange=20000-20099'
in_this_shell 'export UCX_TCP_PORT_RANGE=21000-21099'
admit node1 1-32767
