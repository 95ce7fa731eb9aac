# Harmless: the image is given a conda environment of the host.
# area: none
# culprit: none
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec -B /opt/apps/conda-mpi /opt/apps/image-openmpi-5 /opt/apps/conda-mpi/bin/python ring.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/apptainer/bin/apptainer exec -B /opt/apps/conda-mpi /opt/apps/image-openmpi-5 /opt/apps/conda-mpi/bin/python ring.py
source "$HERE/../launches/helpers.sh"
