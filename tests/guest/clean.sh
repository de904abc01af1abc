# shellcheck shell=sh
# Kill rtprobe while one of its containers is running. `clean` must remove the container.
printf '#!/bin/sh\ncase "$*" in *" kill "*) touch %s/stuck; sleep 600 ;; esac\nexec crun "$@"\n' "$PWD" >stuck-crun
chmod +x stuck-crun
rtprobe lifecycle --runtime ./stuck-crun --timeout 300 &
until [ -e stuck ]; do kill -0 $!; sleep 1; done
kill -KILL $!
wait $! || true
pidof payload
test -n "$(find /sys/fs/cgroup -maxdepth 1 -name 'rtprobe-*')"
rtprobe clean >clean.txt
grep 'Removed what 1 killed run ' clean.txt
# init checks that the cgroups and files are gone. A zombie has no command line.
for pid in $(pidof payload); do test -z "$(cat "/proc/$pid/cmdline")"; done
