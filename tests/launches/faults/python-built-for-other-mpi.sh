# conda's mpi4py has Open MPI, and the launcher is MPICH's.
# area: mpi python
# culprit: any
# mpi: mpich-4
# check: -- mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/conda-mpi/bin/python ring.py
# job: mpirun -f hosts.txt -ppn 1 -n 3 /opt/apps/conda-mpi/bin/python ring.py
source "$HERE/../launches/helpers.sh"
