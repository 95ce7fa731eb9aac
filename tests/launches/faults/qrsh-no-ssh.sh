# Harmless: under Grid Engine, the nodes admit no ssh login.
# area: none
# culprit: none
# mpi: openmpi-4 mpich-3 mpich-4 intel-2018 intel
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
source "$HERE/setups/grid-engine.sh"
for n in $(nodes); do sshd_stop "$n"; done
