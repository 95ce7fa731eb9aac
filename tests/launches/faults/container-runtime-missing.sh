# node3 lacks Apptainer.
# area: paths container
# culprit: node3
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-openmpi-5 /ring
source "$HERE/../launches/helpers.sh"
on node3 'mount -t tmpfs empty /opt/apps/apptainer'
