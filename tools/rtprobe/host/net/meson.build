rtprobe_sources += files(
  'host_veth.c',
  'link.c',
  'nat.c',
  'netns.c',
  'route.c',
  'subnet.c',
  'topology.c',
)
