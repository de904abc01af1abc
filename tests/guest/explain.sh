# shellcheck shell=sh
# The categories add up to each phase, and cgroup v2 files are recognised as cgroup work.
rtprobe explain --runtime crun --runs 1 --warmup 0 --gap 0 --phases create,delete --json >explain.json
assert_json explain.json \
    '[.explain[].phases[].phase] == ["create", "delete"]' \
    'all(.explain[].phases[].waterfall; (.category_ns | add) == .wall_ns)' \
    'all(.explain[].phases[].waterfall; .category_ns.cgroup > 0)' \
    'all(.explain[].phases[].waterfall; .category_ns.unexplained < .wall_ns / 2)' \
    '.explain[].largest | length == 3' \
    '.explain[].symbols.named > 0.5' \
    'any(.explain[].phases[].flame.frames[]; startswith("seccomp_"))'
