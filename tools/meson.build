tools_include = include_directories('.')

# Loading shared libraries takes longer than most steps of rtmini, and 2% of a pidcheck, so rtprobe
# uses the same archives. A missing archive is an error: a silent fallback would change the timings.
static_runtime = get_option('static_runtime').require(get_option('b_sanitize') == 'none',
  error_message: 'the sanitizers need dynamic linking').allowed()
foreach name : static_runtime ? ['json-c', 'seccomp', 'cap'] : []
  assert(cc.find_library(name, static: true, required: false).found(),
         'lib@0@.a is missing; install it, or give -Dstatic_runtime=disabled'.format(name))
endforeach

subdir('common')
subdir('rtjob')
subdir('rtmini')
subdir('rtprobe')
