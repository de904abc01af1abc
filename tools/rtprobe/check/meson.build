rtprobe_sources += files(
  'discovery.c',
  'finding.c',
  'guess.c',
  'hierarchy.c',
  'inspection.c',
  'machines.c',
  'naming.c',
  'ns_list.c',
  'ns_list_write.c',
  'podman_pods.c',
  'policy.c',
  'rule.c',
  'select.c',
  'state.c',
  'triggers.c',
  'watch.c',
  'write_json.c',
  'write_text.c',
)

subdir('audit')
