# munged has died on node2, and the nodes admit no login.
# area: scheduler
# culprit: node2
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 ./ring
# job: srun --mpi=pmi2 ./ring
# says: munge
source "$HERE/../launches/helpers.sh"
also slurm
for n in $(nodes); do sshd_stop "$n"; done
on node2 'kill $(cat /run/munge/pid)'
