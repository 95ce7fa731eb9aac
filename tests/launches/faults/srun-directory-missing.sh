# node3 lacks the directory that the line names.
# area: paths
# culprit: node3
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix --chdir=/srv/run ./ring
# job: srun --mpi=pmix --chdir=/srv/run ./ring
source "$HERE/../launches/helpers.sh"
also slurm
for n in node1 node2; do on $n 'install -D /home/user/job/ring /srv/run/ring'; done
