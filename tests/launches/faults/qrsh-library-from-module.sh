# Harmless: qrsh hands on the LD_LIBRARY_PATH of the job.
# area: none
# culprit: none
# mpi: openmpi-4 mpich-4
# within: in_grid_engine
# check: -- mpirun -n 3 ./ring
# job: mpirun -n 3 ./ring
source "$HERE/setups/grid-engine.sh"
source "$HERE/faults/library-from-module.sh"
