# The job was submitted with --export=NONE, which srun inherits.
# area: paths
# culprit: any
# mpi: openmpi-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
# says: EXPORT
source "$HERE/../launches/helpers.sh"
also slurm
also library-from-module
in_this_shell 'export SLURM_EXPORT_ENV=NONE'
