"""The rig's hosts, for tests: where they cannot be made, the test is skipped."""

import os
import shutil
import subprocess

import pytest

from tools.rig import hosts
from tools.rig.hosts import CLONE_NEWNET, Namespace, checked, coming_back, entered, libc

__all__ = ["CLONE_NEWNET", "Hosts", "Namespace", "checked", "coming_back", "entered", "libc"]


class Hosts(hosts.Hosts):
    def __init__(self, cluster):
        if os.geteuid() != 0:
            pytest.skip("only root can make network namespaces")
        if not shutil.which("ip") or not shutil.which("nft"):
            pytest.skip("partitions need ip and nft")
        try:
            super().__init__(cluster)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"this kernel or container gives us no namespaces with bridges and nftables: {error}")
