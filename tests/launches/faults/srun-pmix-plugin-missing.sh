# node3 lacks Slurm's PMIx plug-in.
# area: scheduler
# culprit: node3
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
source "$HERE/../launches/helpers.sh"
also slurm
on node3 'for f in /usr/lib/x86_64-linux-gnu/slurm-wlm/mpi_pmix*.so; do mount --bind /dev/null $f; done'
