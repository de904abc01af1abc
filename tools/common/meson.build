common_sources = files(
  'alloc.c',
  'cgroup.c',
  'cgroup_counters.c',
  'cgroup_limits.c',
  'cgroup_members.c',
  'cgroup_process.c',
  'counter.c',
  'error.c',
  'file.c',
  'file_save.c',
  'path.c',
  'process.c',
)

common_dep = declare_dependency(
  link_with: static_library('common', common_sources, include_directories: tools_include),
  include_directories: tools_include)

# Kept out of the library above, so that only its two users need json-c and libseccomp.
seccomp_filter_source = files('seccomp_filter.c')
