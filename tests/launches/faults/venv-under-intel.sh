# Harmless: Intel's launcher hands on the venv.
# area: none
# culprit: none
# mpi: intel mpich-3
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 python ring.py
# job: mpirun -f hosts.txt -ppn 1 -n 3 python ring.py
source "$HERE/../launches/helpers.sh"
in_this_shell ". /opt/apps/venv/bin/activate; export LD_LIBRARY_PATH=$PREFIX/lib"
