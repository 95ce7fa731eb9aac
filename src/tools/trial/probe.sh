# shellcheck shell=sh
# A rank: MARK SECONDS [run COMMAND... | unpack ARGUMENT... -- BASE64...]
# Prints one line on how it was started. Only the variables and options named here leave the host.
mark=$1 seconds=$2 next=$3
PATH=$PATH:/usr/bin:/bin
facts() {
  echo "host=$(uname -n)"
  echo "rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${PMI_ID:-$SLURM_PROCID}}}}"
  sed -n 's/^Cpus_allowed_list:[[:space:]]*/cpus=/p' /proc/$$/status
  echo "daemon=$(cat /proc/$PPID/comm)"
  for name in OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_parent_uri \
    OMPI_MCA_orte_local_daemon_uri PMIX_SERVER_URI41 PMIX_SERVER_URI4 PMIX_SERVER_URI3 PMIX_SERVER_URI21 \
    PMIX_SERVER_URI2 PMI_RANK PMI_SIZE PMI_FD PMI_PORT PMI_HOSTNAME MPIR_CVAR_CH3_INTERFACE_HOSTNAME \
    HYDRA_BSTRAP_UPSTREAM_FD HYDRA_BSTRAP_LOCALHOST; do
    value=$(printenv $name) && echo "variable=$name $value"
  done
  tr '\0' '\n' </proc/$PPID/cmdline | sed -n -E '/^(--control-port|prte_hnp_uri|prte_parent_uri)$/{N;s/\n/ /;s/^/option=/p;}'
  # shellcheck disable=SC2012
  ls -l /proc/$PPID/fd | sed -n -E 's/.* ([0-9]+) -> socket:.([0-9]+).$/\1 \2/p' | cat - /proc/net/tcp /proc/net/tcp6 |
    awk 'NF == 2 { fd[$2] = $1 } $4 == "01" && $10 in fd { print fd[$10], $3 }' | sort -n | sed 's/^/socket=/;8q'
}
printf '\n%s\trank\t%s\n' "$mark" "$(facts 2>/dev/null | tr '\n' '\t')"
[ -n "$next" ] || exit 0
shift 3
if [ "$next" = run ]; then
  if command -v timeout >/dev/null; then exec timeout -s KILL "$seconds" "$@"; fi
  exec "$@"
fi
# The program arrives in the arguments. Its file loses its name at once, so that none is ever left behind, and is
# held as stdin, since the launcher may have taken every other descriptor that sh can name.
program=/proc/$$/fd/0
for folder in "${TMPDIR:-/tmp}" /tmp /dev/shm /var/tmp "$HOME"; do
  file=$(mktemp "$folder/clustercheck.XXXXXX" 2>/dev/null) || continue
  exec <"$file"
  rm -f "$file"
  chmod 700 $program && [ -x $program ] && printf '%s\n' "$@" | sed '1,/^--$/d' | base64 -d 2>/dev/null >$program &&
    exec $program "$mark" "$seconds" "$@"
done
printf '\n%s\tnowhere\t%s\n' "$mark" "$(uname -n)"
exit 1
