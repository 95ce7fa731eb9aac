# Harmless: a host's name is loopback, but the image's MPICH uses UCX, which the host's does not.
# area: none
# culprit: none
# mpi: mpich-3
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
# job: mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
source "$HERE/../launches/helpers.sh"
on node3 'sed -i "s/^10.77.0.3 /127.0.1.1 /" /etc/hosts'
