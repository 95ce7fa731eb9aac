# Harmless: srun starts an image that holds MPICH, on hosts that have Open MPI.
# area: none
# culprit: none
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
# job: srun --mpi=pmi2 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
source "$HERE/../launches/helpers.sh"
also slurm
