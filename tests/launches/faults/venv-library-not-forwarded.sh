# mpi4py finds its MPI only through this shell's LD_LIBRARY_PATH.
# area: python paths
# culprit: any
# mpi: openmpi-4
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/venv/bin/python ring.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/venv/bin/python ring.py
# says: LD_LIBRARY_PATH
source "$HERE/../launches/helpers.sh"
in_this_shell "export LD_LIBRARY_PATH=$PREFIX/lib"
