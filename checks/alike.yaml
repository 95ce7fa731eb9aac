# yaml-language-server: $schema=../docs/check.schema.json
# Hosts that differ from their peers. Mixed hosts often run a job well, so these are notes.

- id: system.os
  title: Every host runs the same operating system
  file: /etc/os-release
  key: PRETTY_NAME
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: a program built on the newer system may not find its libraries on the older
  fix: Build on the oldest system, or install one image everywhere.

- id: system.kernel
  title: Every host runs the same kernel
  sysctl: kernel.osrelease
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: drivers and speed may differ; often a host was not rebooted after an update
  fix: Update and reboot the hosts that differ.

- id: system.libc
  title: Every host has the same glibc
  fact: libc
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: a program built against the newer one may not start on the older
  fix: Build on the host with the oldest glibc.

- id: system.cpu-model
  title: Every host has the same processor
  file: /proc/cpuinfo
  key: model name
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: ranks that wait for each other run at the pace of the slowest
  fix: Run on hosts of one kind, or give the slower ones fewer ranks.

- id: system.instruction-set
  title: Every host has the same instruction set
  fact: instruction-set
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: a program built with -march=native or -xHost on the richer host dies of "Illegal instruction" on the poorer
  fix: Build for the instructions that all the hosts have.

- id: system.cpu-count
  title: Every host has the same number of processors
  fact: cpus
  optional: true
  expect: { same_everywhere: true }
  severity: note
  effect: equal numbers of ranks crowd the smaller hosts
  fix: Give each host its own number of slots; on equal hardware, compare the SMT setting.

- id: system.memory-size
  title: Every host has about the same memory
  file: /proc/meminfo
  key: MemTotal
  optional: true
  expect: { same_everywhere: true, tolerance: 3% }
  severity: note
  effect: a job that fits on the others may run out of memory on a smaller host
  fix: On equal hardware, look for a failed memory module.
