# node2's login sets PYTHONHOME.
# area: python
# culprit: node2
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python ring.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 /opt/apps/conda-mpi/bin/python ring.py
source "$HERE/../launches/helpers.sh"
on node1 'echo "[ \$HOSTNAME != node2 ] || export PYTHONHOME=/usr" >>/home/user/.bashrc'
