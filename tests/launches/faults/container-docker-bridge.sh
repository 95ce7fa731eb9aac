# Every node has docker0, which the container sees too.
# area: iface
# culprit: any
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
source "$HERE/../launches/helpers.sh"
also docker-bridge
