# A program of the host needs a library that the image lacks.
# area: container paths
# culprit: any
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 ./ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 ./ring
# says: libmpi
source "$HERE/../launches/helpers.sh"
