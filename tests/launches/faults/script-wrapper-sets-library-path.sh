# Harmless: the rank's wrapper script adds the directory of a library.
# area: none
# culprit: none
# mpi: openmpi-4
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./wrap.sh ./ring
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./wrap.sh ./ring
source "$HERE/../launches/helpers.sh"
also library-from-module
in_job wrap.sh <<'SCRIPT'
#!/bin/bash
export LD_LIBRARY_PATH=$HOME/lib:$LD_LIBRARY_PATH
if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then echo "$@"; fi
exec "$@"
SCRIPT
