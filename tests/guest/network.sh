# shellcheck shell=sh
# needs: iperf3
# If the guest's kernel has no veth module, the error must name it.
if rtprobe network --runtime runc --pair host --runs 1 --warmup 0 --json \
    --filter 'network.bandwidth*' >network.json 2>errors.txt; then
    grep '"server host eth0"' network.json
    assert_json network.json '.errors == []' 'series("network.bandwidth").median > 0'
else
    test $? = 3
    grep 'modprobe veth' errors.txt network.json
fi
