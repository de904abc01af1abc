rtprobe_sources += files(
  'bundle.c',
  'bundle_seccomp.c',
  'config_check.c',
  'container.c',
  'driver.c',
  'helper.c',
  'host.c',
  'image_command.c',
  'known_runtimes.c',
  'local.c',
  'log_pipe.c',
  'oci.c',
  'oci_affinity.c',
  'oci_cgroup.c',
  'oci_target.c',
  'oci_verify.c',
  'payload.c',
  'readback.c',
  'runtime_leftovers.c',
  'usage.c',
  'user_bundle.c',
)

if with_engines
  subdir('engine')
endif
