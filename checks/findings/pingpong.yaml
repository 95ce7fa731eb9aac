# docs/explain.md describes the keys.

- code: pingpong.slow-host
  title: one host is slow with every partner
  meaning: Its link has negotiated a lower speed or is throttled, or the host is busy.
  effect: Every collective operation waits for it, so the whole job runs at its pace.
  fixes:
    - do: Look at its link
      run: ssh {host} ethtool {INTERFACE}
    - do: Measure again, for longer
      run: clustercheck bench hosts.txt

- code: pingpong.slow-link
  title: one pair of hosts is slow
  meaning: 'Both hosts are fast with other partners, so the path between them is at fault: an uplink, a route or a congested switch.'
  effect: Messages between them hold up the job.
  fixes:
    - do: Measure again, for longer
      run: clustercheck bench hosts.txt

- code: pingpong.slow-direction
  title: a link is slow in one direction
  meaning: Traffic shaping, a duplex mismatch or a failing cable slows what one side sends.
  effect: Exchanges run at the speed of the slow direction.
  fixes:
    - do: Look at the queueing rules and error counters
      run: ssh {host} 'tc qdisc; ip -s link'

- code: pingpong.lossy
  title: packets are being lost
  meaning: TCP had to send segments again. A bad cable, port or overloaded switch drops them.
  effect: Each loss can stall a message for 200 ms, so the job runs slowly and unevenly.
  fixes:
    - do: Look at the error counters
      run: ssh {host} ip -s link

- code: pingpong.slower-than-before
  title: a host's network has fallen to half its earlier speed or less
  meaning: Its link speed, its fabric's rate or its measured bandwidth is far below what `--state` remembers.
  effect: Jobs that exchange much data run slower than they did.
  fixes:
    - do: Look at the link's speed and error counters
      run: ssh {host} 'grep . /sys/class/net/*/speed; ip -s link'
    - do: If the change is meant, delete the state file

- code: pingpong.unmeasured
  title: a host could not be measured
  meaning: The benchmark found no partner that could connect to this host on the network that was chosen.
  effect: Nothing is known of its speed.
  fixes:
    - do: See which networks join the hosts
      run: !preflight clustercheck hosts.txt --only iface,ports
