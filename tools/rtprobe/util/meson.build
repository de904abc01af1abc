rtprobe_sources += files(
  'cpus.c',
  'json.c',
  'library.c',
  'message.c',
  'option.c',
  'program.c',
  'quantity.c',
  'stdio_proxy.c',
  'stop.c',
  'terminal.c',
  'text.c',
  'yaml.c',
)
