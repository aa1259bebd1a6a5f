# Stands before each page's commands. It ends the ones that run until stopped, and passes over those that need a
# container engine, a cluster or a build.
set -euo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

# Runs a command until its output holds $1, then stops it.
until_it_says() {
    local words=$1 log
    log=$(mktemp --tmpdir="$PWD")
    "${@:2}" >"$log" 2>&1 &
    until grep --quiet -- "$words" "$log"; do
        kill -0 $! 2>/dev/null || { cat "$log" >&2; return 1; }
        sleep 0.1
    done
    kill $!
    wait $! || [ $? = 143 ]
}

sigtag() {
    case "$*" in
    run*--brokers*) until_it_says "listening on" env SIGTAG_STATE="$KAFKA_STATE" sigtag "$@" ;;
    run*) until_it_says "listening on" env SIGTAG_STATE="$(mktemp --directory --tmpdir="$PWD")" sigtag "$@" ;;
    tail*) until_it_says shop env sigtag "$@" ;;
    *) command sigtag "$@" ;;
    esac
}

kcat() { command kcat -e "$@"; }

for program in docker kubectl helm cargo $(cd "$REPOSITORY" && find scripts benches -maxdepth 1 -type f -executable); do
    eval "$program() { :; }"
done
scripts/release() { "$REPOSITORY/scripts/release" dist; }
