# sge_execd dies on node3 once the job has its slots.
# area: scheduler
# culprit: node3
# mpi: openmpi-4 mpich-4
# within: in_grid_engine sh -c 'sleep 1; exec "$@"' -
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
# says: sge_execd
source "$HERE/setups/grid-engine.sh"
on node3 '(until [[ -e /home/user/grid.out ]]; do sleep 0.05; done; pkill -9 sge_execd) &>/dev/null &'
