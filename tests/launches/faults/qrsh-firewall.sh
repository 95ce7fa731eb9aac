# node3 admits only SSH and Grid Engine.
# area: ports scheduler
# culprit: node3
# mpi: mpich-4
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
source "$HERE/setups/grid-engine.sh"
source "$HERE/../launches/helpers.sh"
admit node3 '22, 6445'
