# Every node has three networks, and node3's third cable is in no switch.
# area: iface ports
# culprit: node3
for n in $(nodes); do
  plug "$n" eth1 "10.78.0.${n#node}/24" switch1
  if [[ $n == node3 ]]; then stub "$n" eth2 10.79.0.3/24; else plug "$n" eth2 "10.79.0.${n#node}/24" switch2; fi
done
