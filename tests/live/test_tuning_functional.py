"""Swift's own functional tests, from its source distribution, with the package in middleware/ and without."""

import io
import tarfile
import xml.etree.ElementTree as ElementTree
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.checkout import download_swift
from support.lab import shell
from support.served import FILTERS, serving

pytestmark = [pytest.mark.live, pytest.mark.optional]
# What each release's tests import. They run beside the proxy, in its container.
PYTHON2 = ["pytest==4.6.11", "mock==3.0.5", "nose==1.3.7", "unittest2==1.1.0", "python-swiftclient==3.13.1"]
PYTHON3 = ["pytest==8.4.2", "boto3==1.35.99", "python-swiftclient==4.8.0"]
CONF = """[func_test]
auth_uri = http://127.0.0.1:8080/auth/v1.0
auth_host = 127.0.0.1
auth_port = 8080
auth_ssl = no
auth_prefix = /auth/
account = {name}
username = tester
password = testing
account2 = {name}2
username2 = tester2
password2 = testing2
username3 = tester3
password3 = testing3
collate = C
"""


def variant(runtime, packages, name, filters):
    """Each has accounts of its own, so that both can be tested at once."""
    users = {"_tester": "testing .admin", "2_tester2": "testing2 .admin", "_tester3": "testing3"}
    settings = {
        "DEFAULT": {"workers": 2},
        # Some tests store more metadata than ext4 holds. The nodes then answer 507, and whichever worker
        # heard that would shun them, and fail a minute's worth of other tests.
        "app:proxy-server": {"error_suppression_interval": 0},
        "filter:tempauth": {f"user_{name}{user}": line for user, line in users.items()},
    }
    if runtime != "cpython":
        filters = ["symlink", *filters]
        settings["filter:symlink"] = {"use": "egg:swift#symlink"}
        settings["filter:versioned_writes"] = {"allow_object_versioning": True}
    return {"extends": runtime, "packages": packages, "middleware": filters, "settings": settings}


def outcomes(served, name, source):
    """Left out are the tests of Keystone's access control and of the S3 API, which this pipeline lacks.

    So is testFileSizeLimit. It reserves 5 GB on each node many times over, which fills a disk that they
    share, and the proxy then shuns every node for a minute.
    """
    with tarfile.open(source) as whole, tarfile.open(fileobj=(part := io.BytesIO()), mode="w") as tests:
        for member in whole:
            member.name = member.name.partition("/")[2]
            if member.name.startswith("test/") and member.isfile():
                tests.addfile(member, whole.extractfile(member))
    served.container.put_archive("/tmp", part.getvalue())
    report = shell(
        served.container,
        f"""cd /tmp && echo '{CONF.format(name=name)}' >test.conf
        SWIFT_TEST_CONFIG_FILE=/tmp/test.conf $PYTHON -m pytest -p no:cacheprovider --junitxml report.xml \
            -k 'not testFileSizeLimit' $(ls test/functional/test*.py | grep -v access_control) >log 2>&1
        cat report.xml""",
    )
    return {
        f"{case.get('classname')}.{case.get('name')}": next(
            (kind for kind in ("failure", "error", "skipped") if case.find(kind) is not None), "passed"
        )
        for case in ElementTree.fromstring(report).iter("testcase")
    }


@pytest.mark.parametrize(
    ("runtime", "release", "packages"), [("cpython", "2.15.2", PYTHON2), ("cpython313", "2.38.3", PYTHON3)]
)
def test_the_results_are_the_same(lab, tmp_path, runtime, release, packages):
    source, sides = download_swift(release, tmp_path), {f"stock{runtime}": [], f"tuned{runtime}": FILTERS}
    variants = {name: variant(runtime, packages, name, filters) for name, filters in sides.items()}
    with serving(lab, tmp_path, **variants) as proxies, ThreadPoolExecutor() as pool:
        stock, tuned = pool.map(outcomes, proxies, sides, [source] * 2)
    print(f"Swift {release}: {dict(Counter(stock.values()))} without, {dict(Counter(tuned.values()))} with")
    assert {name: found for name, found in tuned.items() if found != stock.get(name)} == {}
    assert len(tuned) == len(stock)
    assert Counter(stock.values())["passed"] > 300
