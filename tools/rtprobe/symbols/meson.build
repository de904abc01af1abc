rtprobe_sources += files(
  'binary.c',
  'catalog.c',
  'debug_package.c',
  'demangle.c',
  'go_table.c',
  'kernel_symbols.c',
  'symbol_name.c',
  'unwind.c',
)
