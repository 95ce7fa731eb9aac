# What Intel's vars.sh would export, for `--mpi intel-2021.6`.
on node1 'echo "export LD_LIBRARY_PATH=$PREFIX/lib/libfabric FI_PROVIDER_PATH=$PREFIX/lib/libfabric/prov" >>/home/user/.bashrc'
