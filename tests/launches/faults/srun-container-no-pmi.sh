# The image holds Open MPI, and srun offers PMI-2.
# area: placement
# culprit: any
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# job: srun --mpi=pmi2 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# says: pmix
source "$HERE/../launches/helpers.sh"
also slurm
