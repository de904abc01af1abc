rtprobe_sources += files(
  'recorder.c',
  'rounds.c',
)
