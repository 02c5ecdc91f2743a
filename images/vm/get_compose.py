"""Installs Compose 5 from conda-forge, since Debian has only Compose 2."""

import asyncio

import rattler


async def main() -> None:
    packages = await rattler.solve(["conda-forge"], ["docker-compose=5.5.1"])
    await rattler.install(packages, "/opt/compose5", show_progress=False)


asyncio.run(main())
