# The image holds Open MPI 4, and the host has 5.
# area: mpi container
# culprit: any
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-4 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-4 /ring
source "$HERE/../launches/helpers.sh"
