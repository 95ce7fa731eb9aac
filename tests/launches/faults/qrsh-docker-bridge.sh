# Every node has docker0 with the same address.
# area: iface
# culprit: any
# mpi: openmpi-4
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
source "$HERE/setups/grid-engine.sh"
source "$HERE/faults/docker-bridge.sh"
