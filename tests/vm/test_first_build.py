"""A fresh clone, with no .env and no script, on BuildKit, with the bases under their official names."""

import json

import pytest
from support.first_build import official_bases

pytestmark = pytest.mark.vm


@pytest.fixture(params=[2, 5], ids="Compose {}".format)
def first_run(first_build, request):
    found = first_build.runs[request.param]
    assert found.up.status == 0, found.up.tail
    # conda-forge's build of Compose does not know its own version.
    assert {version.startswith("v2.") for version in found.made_by} == {request.param == 2}
    return found


def test_a_bare_compose_up_builds_with_buildkit_on_the_official_names(first_run):
    assert not first_run.has_settings
    bases = official_bases()
    for name in "debian", "cpython", "pypy":
        # Only BuildKit prints this.
        assert f"load metadata for docker.io/library/{bases[name]}" in first_run.up.output
    own = {"swiftlab-runner:latest", "swiftlab-swift:cpython", "swiftlab-swift:pypy"}
    assert first_run.images == own | {bases["memcached"]}


def test_it_goes_on_to_complete_a_smoke_run(first_run):
    found = [(summary["status"], summary["preset"]) for summary in map(json.loads, first_run.summaries)]
    assert found == [("complete", "smoke")], first_run.runner.tail


def test_the_runner_pulls_the_base_that_buildkit_left_out_of_the_image_store(first_build):
    assert first_build.workload.status == 0, first_build.workload.tail
    added = first_build.images_after_workload - first_build.runs[2].images
    assert added == {official_bases()["debian"], "swiftlab-toolbox:latest"}
