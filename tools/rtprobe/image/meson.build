rtprobe_sources += files(
  'contents.c',
  'image.c',
  'layer.c',
)
