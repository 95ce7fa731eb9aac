# Debian's Open MPI 4.1 takes the place of the lab's. Use it with `--mpi openmpi-4`.
for n in $(nodes); do overlay "$n" openmpi; done
everywhere 'mount -t tmpfs none $PREFIX; ln -s /usr/bin/mpirun.openmpi /opt/local/bin/mpirun'
