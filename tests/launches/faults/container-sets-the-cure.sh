# Harmless: every node has docker0, and the container's variables keep MPI off it.
# area: none
# culprit: none
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec --env OMPI_MCA_btl_tcp_if_include=eth0 /opt/apps/image-openmpi-5 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec --env OMPI_MCA_btl_tcp_if_include=eth0 /opt/apps/image-openmpi-5 /ring
source "$HERE/../launches/helpers.sh"
also docker-bridge
