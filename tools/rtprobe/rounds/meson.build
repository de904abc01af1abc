rtprobe_sources += files(
  'rounds.c',
)
