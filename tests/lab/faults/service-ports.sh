# Each node has a cable to its own service processor, on a subnet of its own.
# area: iface
# culprit: any
for n in $(nodes); do stub "$n" usb0 "192.168.${n#node}.2/24"; done
