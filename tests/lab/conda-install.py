"""conda-install.py PREFIX PACKAGE...: what `micromamba create` does, through conda's own library, py-rattler."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def create(prefix: str, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
