"""Installs Compose 5 and the buildx that it needs from conda-forge, since Debian has neither."""

import asyncio

import rattler


async def main() -> None:
    packages = await rattler.solve(["conda-forge"], ["docker-compose=5.5.1", "docker-buildx=0.34.1"])
    await rattler.install(packages, "/opt/compose5", show_progress=False)


asyncio.run(main())
