# -e drops Hydra's variables.
# area: container
# culprit: any
# mpi: mpich-4
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec -e /opt/apps/image-mpich-4 /ring
# job: mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec -e /opt/apps/image-mpich-4 /ring
source "$HERE/../launches/helpers.sh"
