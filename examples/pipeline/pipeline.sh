#!/bin/sh
# Usage: pipeline.sh CONTEXT [OPTION OF `docker run`]...
#
# The stages are build, scan, run, pidcheck, audit and clean up. The script stops at the
# first stage that fails, with that stage's exit code, and always cleans up. Run it as root.
#
#   ENGINE    docker (the default) or podman
#   REPORTS   the directory for SARIF, JUnit and JSON; reports by default
#   POLICY    a policy file for rtprobe; refer to the image in it as localhost/pipeline
#   EXERCISE  a shell command to run once the container is up, with its name in $CONTAINER
set -eu
context=${1:?usage: pipeline.sh CONTEXT [RUN_OPTION]...}
shift
engine=${ENGINE:-docker}
reports=${REPORTS:-reports}
mkdir -p "$reports"
work=$(mktemp -d)
unique=$(od -An -N6 -tx1 /dev/urandom | tr -d ' ')
image=localhost/pipeline:$unique
export CONTAINER="pipeline-$unique"
stage=start

begin() {
    stage=$1
    echo "== $stage"
}

clean_up() {
    code=$?
    echo "== clean up"
    "$engine" kill "$CONTAINER" >/dev/null 2>&1 || true
    "$engine" rm --force --volumes "$CONTAINER" >/dev/null 2>&1 || true
    "$engine" rmi "$image" >/dev/null 2>&1 || true
    rm -rf "$work"
    if [ "$code" = 0 ]; then echo "passed"; else echo "stopped at $stage"; fi
    exit "$code"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# Usage: audit NAME ARGUMENT...
audit() {
    name=$1
    shift
    rtprobe audit ${POLICY:+--policy "$POLICY"} --source "${context#./}/Dockerfile" \
        --sarif "$reports/$name.sarif" --sarif-omit-allowed --junit "$reports/$name.xml" "$@"
}

rm -f "$reports/scan.sarif" "$reports/scan.xml" "$reports/audit.sarif" "$reports/audit.xml"

begin build
"$engine" build --tag "$image" "$context"

begin scan
"$engine" save --output "$work/image.tar" "$image"
if ! grype --output json "docker-archive:$work/image.tar" >"$reports/grype.json"; then
    exit 3
fi
audit scan --image "$image" --grype-report "$reports/grype.json"

begin run
"$engine" run --detach --name "$CONTAINER" "$@" "$image"
sh -c "${EXERCISE:-:}"

begin pidcheck
rtprobe pidcheck ${POLICY:+--policy "$POLICY"} "$CONTAINER"

begin audit
audit audit "$CONTAINER"
