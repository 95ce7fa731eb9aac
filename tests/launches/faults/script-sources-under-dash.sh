# The script is for sh, which has no `source`, so its cure is lost.
# area: iface script
# culprit: any
# mpi: openmpi-4
# check: -- ./run.sh
# job: ./run.sh
source "$HERE/../launches/helpers.sh"
also docker-bridge
in_job site.sh <<'SCRIPT'
export OMPI_MCA_btl_tcp_if_include=eth0
SCRIPT
in_job run.sh <<'SCRIPT'
#!/bin/sh
source ./site.sh
mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./ring
SCRIPT
