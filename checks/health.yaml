# yaml-language-server: $schema=../docs/check.schema.json
# The state of each host. What a running job can cause is a note.

- id: system.disk-space
  title: The root file system has free space
  space: /
  optional: true
  needs: system.tmp-unusable
  expect: { at_least: 16MiB }
  severity: warning
  effect: logs and spool files cannot be written, and services begin to fail
  fix: Make room; `du -xh -d 2 / | sort -h` shows what takes it.

- id: system.disk-inodes
  title: The root file system has free inodes
  inodes: /
  optional: true
  needs: system.tmp-unusable
  expect: { at_least: 100 }
  severity: warning
  effect: no file can be made there, however much space is free
  fix: Remove small files; `du -x --inodes -d 3 / | sort -n` shows where they are.

- id: system.memory-free
  title: Some memory is available
  file: /proc/meminfo
  key: MemAvailable
  optional: true
  expect: { at_least: 256MiB }
  severity: note
  effect: new ranks may swap, or be killed for lack of memory
  fix: End what holds the memory, and empty /dev/shm of what dead jobs have left.

- id: system.memory-pressure
  title: Processes do not wait for memory
  fact: memory-stall
  optional: true
  expect: { at_most: 10% }
  severity: note
  effect: the host spends that share of its time swapping or reclaiming memory
  fix: End what holds the memory.

- id: system.busy-processes
  title: No other process keeps a core busy
  fact: busy-processes
  expect: { present: false }
  severity: note
  effect: ranks that share those cores hold up the whole job
  fix: If they are left from a dead job, end them; `top` shows whose they are.

- id: system.time-sync
  title: The clock is synchronised, like the other hosts'
  fact: clock
  optional: true
  needs: system.clock-skew
  expect: { equals: synchronised, unless_most_fail: true }
  severity: note
  effect: the clock will drift away from the others
  fix: Start chrony or another time service there.
