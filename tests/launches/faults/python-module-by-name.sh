# Harmless: the rank runs a module.
# area: none
# culprit: none
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python -u -m ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python -u -m ring
source "$HERE/../launches/helpers.sh"
