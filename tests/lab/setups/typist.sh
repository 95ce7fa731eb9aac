# type_fix CODE TEXT [ARGUMENTS]: run the preflight, and type twice each fix of that finding whose command holds TEXT.
# A fix for the user's own shell is left in ~/typed, for the job to source. $FILL is a sed script for placeholders.
type_fix() {
  local fixes fix command host
  fixes=$({ as_user bash -c "clustercheck --format json ${3:-hosts.txt -- ./ring}" || true; } | tee "$STATE/report" |
    jq -c --arg code "$1" --arg text "$2" '.findings[] | select(.code == $code).fixes[] | select(.command | contains($text))')
  [[ -n $fixes ]] || { echo "no fix of $1 holds $2:"; jq .findings "$STATE/report"; return 1; }
  while read -r fix; do
    command=$(jq -r .command <<<"$fix" | sed "${FILL:-}")
    for host in $(jq -r '(if .hosts == [] then ["-"] else .hosts end) as $hosts | $hosts[], $hosts[]' <<<"$fix"); do
      [[ $host != - ]] || host=${HEAD:-node1}
      if jq -e .needs_root <<<"$fix" >/dev/null; then
        on "$host" "$command"
      elif [[ $host == "${HEAD:-node1}" ]]; then
        printf '%s || exit\n' "$command" | as_user tee -a ../typed
      else
        as_user_on "$host" "$command"
      fi
    done </dev/null
  done <<<"$fixes"
}
