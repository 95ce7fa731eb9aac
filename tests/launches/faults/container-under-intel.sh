# Intel's launcher starts an image that holds MPICH.
# area: none
# culprit: none
# mpi: intel mpich-3
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
# job: mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer exec /opt/apps/image-mpich-4 /ring
source "$HERE/../launches/helpers.sh"
