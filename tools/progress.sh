# Shows that a long command is alive, for ./dev.

# with_progress TITLE STATUS NOISE COMMAND...
# Relays the command's output to standard error as it comes, without the lines that match NOISE. On a terminal,
# those that match STATUS replace each other. A command that ends soon, with only noise, prints nothing.
with_progress() {
  "${@:4}" | relay_progress "$1" "$2" "$3" >&2
}

relay_progress() {
  local title="dev: $1" status_pattern=$2 noise_pattern=$3
  local start=$SECONDS last_printed=$SECONDS has_begun='' piece line='' latest='' outcome elapsed
  local erase='' width tick=1
  if [[ -t 1 && ${TERM:-dumb} != dumb ]]; then
    erase=$'\r\e[K'
    read -r _ width < <(stty size <&2 2>/dev/null) || true
    ((${width:-0} > 0)) || width=80
  fi
  # The bash of macOS cannot tell a timeout from the end of the input.
  ((BASH_VERSINFO[0] > 3)) || tick=86400

  while true; do
    outcome=0
    IFS= read -r -t $tick piece || outcome=$?
    # A timeout may come in the middle of a line.
    line+=$piece
    [[ $outcome != 1 || $line ]] || break
    printf -v elapsed '%d:%02d' $(((SECONDS - start) / 60)) $(((SECONDS - start) % 60))
    if ((outcome <= 1)); then
      if ! [[ $line =~ $noise_pattern ]]; then
        [[ $has_begun ]] || echo "$title"
        has_begun=1 last_printed=$SECONDS
        if [[ $erase && $line =~ $status_pattern ]]; then latest=${line//[[:cntrl:]]/}; else echo "$erase$line"; fi
      fi
      line=''
    elif [[ ! $has_begun ]] && ((SECONDS - start >= 5)); then
      echo "$title"
      has_begun=1
    elif [[ ! $erase ]] && ((SECONDS - last_printed >= 15)); then
      echo "$title, $elapsed so far"
      last_printed=$SECONDS
    fi
    [[ ! $has_begun || ! $erase ]] || printf '%s%.*s' "$erase" $((width - 1)) "$elapsed $latest"
  done
  [[ ! $has_begun ]] || echo "$erase$title took $elapsed"
}
