# The launch host admits only SSH and Grid Engine.
# area: ports scheduler
# culprit: any
# unsure: yes
# mpi: openmpi-4
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
source "$HERE/setups/grid-engine.sh"
source "$HERE/../launches/helpers.sh"
admit node1 '22, 6444, 6445'
