# node2 lacks a directory that is bound into the container.
# area: container paths
# culprit: node2
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec -B /srv/data:/data /opt/apps/image-openmpi-5 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec -B /srv/data:/data /opt/apps/image-openmpi-5 /ring
# says: /srv/data
source "$HERE/../launches/helpers.sh"
for n in node1 node3; do on $n 'mkdir /srv/data'; done
