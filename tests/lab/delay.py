"""delay.py NODES SECONDS: passes frames between each node and its switch, and holds back those that a node sends."""

import select
import socket
import sys
import time
from collections import deque

ALL_PROTOCOLS, SOL_PACKET = 3, 263
# With this header, frames that the kernel has not yet cut up or summed pass unchanged.
PACKET_VNET_HDR = 15
PACKET_IGNORE_OUTGOING = 23
SO_RCVBUFFORCE = 33


def tap(interface: str) -> socket.socket:
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    end.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
    end.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
    end.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
    end.bind((interface, ALL_PROTOCOLS))
    return end


def main(nodes: int, delay: float) -> None:
    to_switch = {tap(f"{node}-eth0"): tap(f"relay{node}") for node in range(1, nodes + 1)}
    to_node = {switch: node for node, switch in to_switch.items()}
    held: deque[tuple[float, socket.socket, bytes]] = deque()
    while True:
        wait = max(held[0][0] - time.monotonic(), 0) if held else None
        for end in select.select([*to_switch, *to_node], [], [], wait)[0]:
            frame = end.recv(1 << 17)
            if end in to_switch:
                held.append((time.monotonic() + delay, to_switch[end], frame))
            else:
                to_node[end].send(frame)
        while held and held[0][0] <= time.monotonic():
            _, end, frame = held.popleft()
            end.send(frame)


main(int(sys.argv[1]), float(sys.argv[2]))
