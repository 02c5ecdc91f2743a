"""Swift itself, through each proxy, with the official client."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.lab import shell, swift_processes, wait_for
from swiftclient.client import head_account
from swiftclient.exceptions import ClientException

pytestmark = pytest.mark.live
PROXIES = ["cpython", "pypy"]
NODES = ["storage1", "storage2", "storage3"]


@pytest.fixture(params=PROXIES)
def proxy(request):
    return request.param


@pytest.fixture
def swift(lab, proxy):
    return lab.connect(proxy)


@pytest.fixture
def box(lab):
    name, owner = f"test-ünï-{uuid.uuid4().hex}", lab.connect("cpython")
    owner.put_container(name)
    yield name
    for entry in owner.get_container(name)[1]:
        owner.delete_object(name, entry["name"])
    owner.delete_container(name)


def status_of(call, *arguments):
    with pytest.raises(ClientException) as raised:
        call(*arguments)
    return raised.value.http_status


def test_auth(lab, proxy, swift):
    assert swift.get_auth()[0].endswith("/v1/AUTH_system")
    assert status_of(lab.connect(proxy, key="wrong").get_auth) == 401
    assert status_of(head_account, swift.url, "AUTH_tk" + "0" * 32) == 401


def test_container_crud(swift):
    name = f"test-{uuid.uuid4().hex}"
    swift.put_container(name, {"X-Container-Meta-Colour": "red"})
    swift.post_container(name, {"X-Container-Meta-Colour": "blue"})
    assert swift.head_container(name)["x-container-meta-colour"] == "blue"
    wait_for(
        lambda: [entry["name"] for entry in swift.get_account(prefix=name)[1]] == [name], "the listing", 10
    )
    swift.delete_container(name)
    assert status_of(swift.head_container, name) == 404


def test_object_crud_ranges_and_metadata(swift, box):
    body = bytes(range(256)) * 1000
    assert swift.put_object(box, "o", body, headers={"X-Object-Meta-A": "1"}) == hashlib.md5(body).hexdigest()
    headers, read = swift.get_object(box, "o")
    assert (read, headers["x-object-meta-a"]) == (body, "1")
    assert swift.get_object(box, "o", headers={"Range": "bytes=70000-70009"})[1] == body[70000:70010]
    swift.post_object(box, "o", {"X-Object-Meta-A": "2"})
    assert swift.head_object(box, "o")["x-object-meta-a"] == "2"
    swift.put_object(box, "o", b"new")
    assert swift.get_object(box, "o")[1] == b"new"
    swift.delete_object(box, "o")
    assert status_of(swift.get_object, box, "o") == 404


def test_listings_and_unicode_names(swift, box):
    names = ["a/1", "a/2", "b ?#%", "雪/☃"]
    for name in names:
        swift.put_object(box, name, name.encode())

    def listing(**options):
        return [entry.get("name") or entry["subdir"] for entry in swift.get_container(box, **options)[1]]

    wait_for(lambda: listing() == names, "the listing", 10)
    assert listing(delimiter="/") == ["a/", "b ?#%", "雪/"]
    assert listing(marker="a/1", limit=2) == names[1:3]
    assert swift.get_object(box, "雪/☃")[1] == "雪/☃".encode()


def test_written_through_one_proxy_and_read_through_the_other(lab, proxy, swift, box):
    swift.put_object(box, "o", proxy.encode())
    (other,) = set(PROXIES) - {proxy}
    assert lab.connect(other).get_object(box, "o")[1] == proxy.encode()


def test_every_node_holds_a_replica(lab, swift, box):
    body = uuid.uuid4().hex
    swift.put_object(box, "o", body)
    for node in NODES:
        search = f"find /srv/node -name '*.data' -mmin -2 -exec grep -l {body} {{}} + | wc -l"
        # Swift answers once two of the three have it.
        wait_for(lambda node=node, search=search: shell(lab.service(node), search) == "1", node, 10)


def test_reads_go_on_with_a_node_stopped_and_swift_says_so(lab, box):
    def read_through(proxy):
        # X-Newest asks every node, so the stopped one is certainly tried.
        assert lab.connect(proxy).get_object(box, "o", headers={"X-Newest": "1"})[1] == b"kept"
        assert lab.connect(proxy).get_object(box, "o")[1] == b"kept"
        assert b"ERROR with Object server" in lab.service(f"proxy-{proxy}").logs()

    lab.connect("cpython").put_object(box, "o", b"kept")
    lab.service("storage2").stop()
    try:
        # At once, since each proxy spends its time waiting for the node.
        with ThreadPoolExecutor() as pool:
            list(pool.map(read_through, PROXIES))
    finally:
        lab.revive("storage2")


def test_each_proxy_runs_its_interpreter_on_a_loopback_port(lab, proxy):
    container = lab.service(f"proxy-{proxy}")
    (executable,) = {exe for _, _, exe in swift_processes(container)}
    script = "import platform as p, swift\n"
    script += "print(p.python_implementation(), p.python_version()[:3], swift.__version__)"
    assert shell(container, f"{executable} -c '{script}'").lower() == str((proxy, "2.7", "2.15.2"))
    assert [port["HostIp"] for port in container.ports["8080/tcp"]] == ["127.0.0.1"]


@pytest.mark.parametrize("name", [*NODES, "proxy-cpython", "proxy-pypy"])
def test_swift_is_not_root_and_is_not_restarted(lab, name):
    container = lab.service(name)
    assert {uid for _, uid, _ in swift_processes(container)} == {"8080"}
    assert container.attrs["HostConfig"]["RestartPolicy"]["Name"] == "no"
