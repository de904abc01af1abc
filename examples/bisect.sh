#!/bin/sh
# For `git bisect run` in a runtime's repository: finds the commit that made it slower or larger.
#
#   git bisect run bisect.sh GOOD_BINARY BUILD_COMMAND BUILT_BINARY [RTPROBE_FLAG]...
#
# GOOD_BINARY is a build of the good commit, kept outside the work tree. BUILD_COMMAND is run by
# the shell, and makes BUILT_BINARY from the commit under test. The default is --detect 10%.
SKIP=125
ABORT=128

if [ $# -lt 3 ] || [ ! -x "$1" ]; then
    echo "usage: $0 GOOD_BINARY BUILD_COMMAND BUILT_BINARY [RTPROBE_FLAG]..." >&2
    exit $ABORT
fi
good=$(realpath "$1") build=$2 built=$(realpath -m "$3")
shift 3
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
rtprobe=$(command -v rtprobe) || { echo "$0: rtprobe is not on PATH" >&2; exit $ABORT; }

sh -c "$build" || exit $SKIP
# sudo exits with 1 if it fails, which below would mean a regression.
$sudo "$rtprobe" version >/dev/null || exit $ABORT
# Of two --detect flags, the later one counts.
$sudo "$rtprobe" lifecycle --runtime "good=$good" --runtime "this=$built" --detect 10% "$@"
case $? in
0) exit 0 ;;
1) exit 1 ;;
3) exit $SKIP ;; # undecided, or this build cannot run a container
*) exit $ABORT ;;
esac
