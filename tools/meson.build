tools_include = include_directories('.')

# Loading a shared library costs more than most steps of rtmini, and a fiftieth of a whole pidcheck.
# The sanitizers need the loader, and not every system has the archives.
use_archives = get_option('b_sanitize') == 'none'
foreach name : ['c', 'json-c', 'seccomp', 'cap']
  use_archives = use_archives and cc.links('int main(void) { return 0; }',
                                           args: ['-static', '-l' + name], name: 'static lib' + name)
endforeach

subdir('common')
subdir('rtjob')
subdir('rtmini')
subdir('rtprobe')
