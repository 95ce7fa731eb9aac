# On node3 /tmp has no blocks left, which a job under srun survives.
# area: system scheduler
# culprit: node3
# mpi: openmpi-4 openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
source "$HERE/../launches/helpers.sh"
also slurm
on node3 'mount -o remount,size=1m /tmp; cat /dev/zero >/tmp/fill 2>/dev/null || true'
