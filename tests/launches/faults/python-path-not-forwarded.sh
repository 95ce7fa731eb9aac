# A module of the script's own helper is found only through this shell's PYTHONPATH.
# area: python
# culprit: any
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python main.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python main.py
# says: PYTHONPATH
source "$HERE/../launches/helpers.sh"
on node1 'install -D /dev/null /home/user/lib/mesh.py'
in_this_shell 'export PYTHONPATH=$HOME/lib'
in_job helper.py <<<'import mesh'
in_job main.py <<<'import helper, ring'
