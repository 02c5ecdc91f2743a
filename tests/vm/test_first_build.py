"""A fresh clone, with no .env and no script, on BuildKit and Compose 2, with the bases' official names."""

import pytest
from support.first_build import CLONE, official_bases

pytestmark = pytest.mark.vm


def test_a_bare_compose_up_builds_with_buildkit_on_the_official_names(first_build):
    assert first_build.up.status == 0, first_build.up.tail
    assert not (CLONE / ".env").exists()
    bases = official_bases()
    for name in "debian", "cpython", "pypy":
        # Only BuildKit prints this.
        assert f"load metadata for docker.io/library/{bases[name]}" in first_build.up.output
    own = {"swiftlab-runner:latest", "swiftlab-swift:cpython", "swiftlab-swift:pypy"}
    assert first_build.images == own | {bases["memcached"]}


def test_the_runner_pulls_the_base_that_buildkit_left_out_of_the_image_store(first_build):
    assert first_build.workload.status == 0, first_build.workload.tail
    added = first_build.images_after_workload - first_build.images
    assert added == {official_bases()["debian"], "swiftlab-toolbox:latest"}
