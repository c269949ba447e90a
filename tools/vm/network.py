"""A guest's network: QEMU's own stack, closed but for the managers' ports on the host's loopback."""

from dataclasses import dataclass
from typing import Optional, Sequence

# The last bytes of addresses; a guest's is its number.
MANAGERS, GATEWAY, NAME_SERVER = 200, 201, 202


@dataclass(frozen=True)
class Network:
    """The managers' address is the same in a guest as on the host, since agents learn it from them."""

    subnet: str  # the first three bytes, within 127/8
    guest_number: int
    manager_ports: Sequence[int]
    own_manager_port: Optional[int]

    @property
    def address(self) -> str:
        return f"{self.subnet}.{self.guest_number}"

    def qemu_arguments(self) -> list[str]:
        managers = f"{self.subnet}.{MANAGERS}"
        options = ["user", "id=network", "restrict=on", "ipv6=off", f"net={self.subnet}.0/24",
                   f"host={self.subnet}.{GATEWAY}", f"dns={self.subnet}.{NAME_SERVER}", f"dhcpstart={self.address}"]
        # A command is run for each connection, whereas a tcp: target would serve only one.
        options += [f"guestfwd=tcp:{managers}:{port}-cmd:busybox nc {managers} {port}" for port in self.manager_ports]
        if self.own_manager_port:
            options.append(f"hostfwd=tcp:{managers}:{self.own_manager_port}-{self.address}:{self.own_manager_port}")
        return ["-netdev", ",".join(options), "-device", "virtio-net-pci,netdev=network,bus=pcie.0,romfile="]
