# Only this shell finds Apptainer.
# area: paths container
# culprit: any
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 singularity exec /opt/apps/image-openmpi-5 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 singularity exec /opt/apps/image-openmpi-5 /ring
# says: full path
source "$HERE/../launches/helpers.sh"
in_this_shell 'PATH=$PATH:/opt/apps/apptainer/bin'
