# --contain hides the launcher's files in /tmp.
# area: container
# culprit: any
# mpi: openmpi-4 openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec --contain /opt/apps/image-$LAB_MPI /ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec --contain /opt/apps/image-$LAB_MPI /ring
# says: contain
source "$HERE/../launches/helpers.sh"
