# A variable of this shell has Apptainer drop Slurm's.
# area: container
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# job: srun --mpi=pmix /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# says: cleanenv
source "$HERE/../launches/helpers.sh"
also slurm
in_this_shell 'export APPTAINER_CLEANENV=1'
