# The parallel environment lets no task start on the other nodes.
# area: scheduler
# culprit: any
# mpi: openmpi-4 mpich-4
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
# says: control_slaves
source "$HERE/setups/grid-engine.sh"
on node1 'qconf -mattr pe control_slaves FALSE mpi'
