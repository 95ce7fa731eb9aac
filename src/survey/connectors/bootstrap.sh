# shellcheck shell=sh disable=SC2154,SC3067
# Finds or receives the agent, and runs it. The variables come from bootstrap.rs.
[ "$mode" != both ] || export CLUSTERCHECK_SHELL_OPTIONS="$1"
login_path=$PATH
PATH=/usr/bin:/bin:$PATH
say() { printf '\n%s %s %s\n' "$mark" "$tag" "$*"; }
guard() { [ ! -e /run/fapolicyd.pid ] || echo ", where fapolicyd runs"; }
start() {
  PATH=$login_path "$1" agent --tag "$tag" && exit 0
  say gone "it ended with status $? on $(uname -sm)$(guard)"
  [ -z "$2" ] || rm -f "$2"
  exit 0
}
is_intact() {
  [ -f "$1" ] && [ -x "$1" ] &&
    case $({ cksum || sha256sum; } 2>/dev/null <"$1") in "$crc $size" | "$sha "*) ;; *) false ;; esac
}
is_private() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }
each_cache() {
  [ -z "$HOME" ] || "$1" "${XDG_CACHE_HOME:-$HOME/.cache}/clustercheck"
  uid=$(id -u)
  for base in "$TMPDIR" /tmp /var/tmp /dev/shm "$XDG_RUNTIME_DIR"; do
    [ -z "$base" ] || "$1" "$base/clustercheck-$uid"
  done
}
# A copy is summed once. Any later write makes it newer than its stamp, and a copy that fails loses the stamp.
reuse() {
  stamp=$1/checked-$name
  is_private "$1" && [ -O "$1/$name" ] && [ -x "$1/$name" ] || return
  # shellcheck disable=SC3013
  if ! { [ -O "$stamp" ] && [ "$stamp" -nt "$1/$name" ]; }; then
    is_intact "$1/$name" || return
    (true >"$stamp") 2>/dev/null
  fi
  start "$1/$name" "$stamp"
}
receive() {
  (umask 077 && mkdir -p "$1") 2>/dev/null && is_private "$1" && part=$(mktemp "$1/part.XXXXXX" 2>/dev/null) || return
  trap 'rm -f "$part"' EXIT
  trap 'exit 0' HUP PIPE TERM
  # The copy is sent only once, so first make sure that it would fit here and could run.
  if chmod 700 "$part" && [ -x "$part" ] && head -c "$size" /dev/zero 2>/dev/null >"$part"; then
    say need
    head -c "$size" >"$part"
    is_intact "$part" || { say gone "the copy arrived damaged, or may not be read$(guard)"; exit 0; }
    find "$1" -type f -mtime +7 \( -name '*agent-*' -o -name 'part.*' \) -exec rm -f {} + 2>/dev/null
    # Unlike mv, ln never replaces a copy that another node is running, and NFS asks the server, not its cache.
    ln "$part" "$1/$name" 2>/dev/null || { [ -O "$1/$name" ] && is_intact "$1/$name"; } || mv -f "$part" "$1/$name"
    rm -f "$part"
    start "$1/$name"
  fi
  rm -f "$part"
}

[ -z "$installed" ] || start "$installed"
if [ "$mode" != receive ]; then
  # A checksum finds accidents, not forgeries, so the file must be ours or root's.
  [ -f "$source" ] && { [ -O "$source" ] || [ -n "$(find "$source" -user 0)" ]; } && is_intact "$source" && start "$source"
  each_cache reuse
fi
[ "$mode" != find ] || { say need; exit 0; }
each_cache receive
say gone "no directory of this user has room for it and allows programs"
