# Save as /etc/clustercheck/watch.yaml. Every key but the hosts is optional.
hosts: node[1-4]
timeout: 2m
paths: [/home]

thresholds:
  system.disk-space: { at_least: 1GiB }
  system.memory-size: { tolerance: 1%, severity: warning }

accept:
  - code: system.gpu-driver
    hosts: node4
    reason: it tries the next driver
