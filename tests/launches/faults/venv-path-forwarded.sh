# Harmless: the line hands on the venv's PATH.
# area: none
# culprit: none
# mpi: openmpi-4 openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 -x PATH -x LD_LIBRARY_PATH python3 ring.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 -x PATH -x LD_LIBRARY_PATH python3 ring.py
source "$HERE/../launches/helpers.sh"
in_this_shell ". /opt/apps/venv/bin/activate; export LD_LIBRARY_PATH=$PREFIX/lib"
