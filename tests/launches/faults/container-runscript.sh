# Harmless: the image's runscript starts the program, under Hydra.
# area: none
# culprit: none
# mpi: mpich-4
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer run /opt/apps/image-mpich-4
# job: mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/apptainer/bin/apptainer run /opt/apps/image-mpich-4
source "$HERE/../launches/helpers.sh"
everywhere 'install -D /dev/stdin /opt/apps/image-mpich-4/.singularity.d/runscript <<<"#!/bin/sh
exec /ring \"\$@\""'
