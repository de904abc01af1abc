rtprobe_sources += files(
  'section.c',
  'store.c',
  'suite.c',
  'waterfall.c',
  'waterfall_html.c',
  'waterfall_text.c',
  'waterfall_trace.c',
)
