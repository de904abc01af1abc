rtprobe_sources += files(
  'image.c',
  'layer.c',
)
