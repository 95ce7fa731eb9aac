# shellcheck shell=sh disable=SC2154,SC2086
# Ends this user's processes that bear one of the marks in "$@", and removes what they left in the last
# $minutes minutes.
PATH=$PATH:/usr/bin:/bin
marked() {
  for process in /proc/[0-9]*; do
    # shellcheck disable=SC3067
    [ -O "$process" ] || continue
    words=$(cat "$process/cmdline" "$process/environ" | tr '\0' ' ')
    for mark; do
      case $words in *"$mark"*) echo "${process#/proc/}" && break ;; esac
    done
  done
}
pids=$(marked "$@")
[ -z "$pids" ] || kill $pids
for _ in 1 2 3 4 5; do
  [ -n "$pids" ] || break
  sleep 0.1
  pids=$(marked "$@")
done
[ -z "$pids" ] || { kill -9 $pids && sleep 0.1; }

# Nothing in these files says whose they are, so they stay if another MPI job of this user is alive here.
for process in /proc/[0-9]*; do
  # shellcheck disable=SC3067
  [ -O "$process" ] || continue
  grep -qs libmpi "$process/maps" && exit 0
  case $(readlink "$process/exe") in */mpirun* | */mpiexec* | */orte* | */prte* | */*_proxy) exit 0 ;; esac
done
host=$(uname -n) user=$(id -u)
host=${host%%.*}
for folder in "${TMPDIR:-/tmp}" /tmp /dev/shm; do
  find "$folder/" -mindepth 1 -maxdepth 1 -user "$user" -mmin "-$minutes" \( -name "ompi.$host.$user" \
    -o -name "prte*.$host.*.$user" -o -name "*_segment.$host.*" \) -exec rm -rf {} +
done
find /tmp/ -mindepth 1 -maxdepth 1 -user "$user" -mmin "-$minutes" -name 'hydra_hwloc_xmlfile_*' -exec rm -f {} +
