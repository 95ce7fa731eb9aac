# No task can reach srun, and the nodes admit no login.
# area: scheduler
# culprit: node1
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: SrunPortRange
source "$HERE/../launches/helpers.sh"
also slurm
for n in $(nodes); do sshd_stop "$n"; done
admit node1 '6817, 6818'
