# node2 and node3 cannot resolve each other.
# area: scheduler dns
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
source "$HERE/../launches/helpers.sh"
also slurm
on node3 'sed -i /node2/d /etc/hosts'; on node2 'sed -i /node3/d /etc/hosts'
