# Harmless: the script has its own first line, and does without what it cannot import.
# area: none
# culprit: none
# mpi: openmpi-5
# check: -- mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./main.py
# job: mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3 ./main.py
source "$HERE/../launches/helpers.sh"
in_job main.py <<'SCRIPT'
#!/opt/apps/conda-mpi/bin/python
try:
    import cupy
except ImportError:
    cupy = None


def plot():
    import matplotlib


if __name__ == "__main__":
    import ring
SCRIPT
