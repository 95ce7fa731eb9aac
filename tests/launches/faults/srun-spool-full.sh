# Slurm's spool directory is full on node3.
# area: scheduler
# culprit: node3
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: spool
source "$HERE/../launches/helpers.sh"
also slurm
on node3 'mount -o remount,nr_inodes=40 /var/tmp; for i in {1..99}; do touch /var/tmp/f$i 2>/dev/null || break; done'
