# Harmless: srun starts an image that holds Open MPI.
# area: none
# culprit: none
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# job: srun --mpi=pmix /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
source "$HERE/../launches/helpers.sh"
also slurm
