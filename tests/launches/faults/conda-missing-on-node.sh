# node3 lacks the environment.
# area: paths python
# culprit: node3
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python ring.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python ring.py
source "$HERE/../launches/helpers.sh"
on node3 'mount -t tmpfs empty /opt/apps/conda-mpi'
