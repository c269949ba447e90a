"""A registry on loopback and images for it, and the mark for tests that run containers."""

import os
import shutil

import pytest

from tools.rig.registry import Registry, write_layout

__all__ = ["Registry", "needs_containers", "write_layout"]
PROGRAMS = ["runc", "skopeo", "umoci", "docker-registry", "busybox", "redis-server", "zstd"]
MISSING = [name for name in PROGRAMS if not shutil.which(name)]
needs_containers = pytest.mark.skipif(os.geteuid() != 0 or bool(MISSING),
                                      reason=f"containers need {', '.join(MISSING) or 'root'}")
