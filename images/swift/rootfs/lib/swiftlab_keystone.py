"""Usage: python -m swiftlab_keystone HOST:PORT WORKERS   A fresh Keystone with one user, under gunicorn.

It needs the packages of images/extras/keystone.txt, and keeps nothing from one start to the next.
"""

import base64
import os
import shutil
import socket
import sys
import warnings

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

# tempauth's system:root. The project's id is its name, so that both reach the account AUTH_system.
PROJECT, USER, PASSWORD = "system", "root", "testpass"
WORKER_PID = "/tmp/keystone-worker.pid"
# In memory, so that no disk is measured. Containers may share /dev/shm, but not their host name.
FOLDER = "/dev/shm/keystone-" + os.uname()[1]
CONF = """[DEFAULT]
use_stderr = true
default_log_levels = keystone=WARN,migrate=WARN,stevedore=WARN,oslo_policy=ERROR,py.warnings=ERROR
[database]
connection = sqlite:///{folder}/keystone.db
[identity]
# The least that bcrypt allows. At the stock 12, hashing is nearly all the cost of a token.
password_hash_rounds = 4
[token]
# Longer than any trial.
expiration = 604800
[cache]
# In each worker, where a deployment would have memcached. oslo's own dict would be searched at every write.
enabled = true
backend = dogpile.cache.memory
[fernet_tokens]
key_repository = {folder}/keys
[fernet_receipts]
key_repository = {folder}/keys
[credential]
key_repository = {folder}/keys
"""


def write_files():
    # type: () -> None
    shutil.rmtree(FOLDER, ignore_errors=True)
    os.makedirs(FOLDER + "/keys", 0o700)
    files = {"keys/%d" % n: base64.urlsafe_b64encode(os.urandom(32)).decode() for n in (0, 1)}
    for name, text in dict(files, **{"keystone.conf": CONF.format(folder=FOLDER)}).items():
        with open(os.path.join(FOLDER, name), "w") as file:
            file.write(text)


def bootstrap(address):
    # type: (str) -> None
    from keystone import server
    from keystone.cmd.bootstrap import Bootstrapper
    from keystone.common import provider_api
    from keystone.common.sql import upgrades

    server.configure(config_files=[FOLDER + "/keystone.conf"])
    upgrades.offline_sync_database_to_version()
    first, api = Bootstrapper(), provider_api.ProviderAPIs
    # The bootstrapper would draw a random id, but takes a project that is already there.
    api.resource_api.create_domain("default", {"id": "default", "name": "Default", "enabled": True})
    project = {"id": PROJECT, "name": PROJECT, "domain_id": "default", "enabled": True}
    api.resource_api.create_project(PROJECT, project)
    first.project_name, first.admin_username, first.admin_password = PROJECT, USER, PASSWORD
    first.admin_role_name, first.service_name = "admin", "keystone"
    # Swift's middleware looks in the catalog for where to validate tokens.
    if address.startswith("0.0.0.0:"):
        address = address.replace("0.0.0.0", socket.gethostbyname(socket.gethostname()))
    first.admin_url = first.internal_url = first.public_url = "http://%s/v3" % address
    first.immutable_roles = True
    first.bootstrap()

    api.catalog_api.create_service("swift", {"id": "swift", "type": "object-store", "enabled": True})
    # A served proxy has no fixed port, so its clients are given their storage URL.
    endpoint = {"id": "swift", "service_id": "swift", "interface": "public", "enabled": True}
    api.catalog_api.create_endpoint("swift", dict(endpoint, url="http://proxy:8080/v1/AUTH_$(project_id)s"))


def serve(address, workers):
    # type: (str, int) -> None
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self):
            # type: () -> None
            # A cold worker on a busy core takes longer than the stock 30 s to load.
            settings = {"bind": address, "workers": workers, "timeout": 600, "loglevel": "warning"}
            for key, value in settings.items():
                self.cfg.set(key, value)

        def load(self):
            # type: () -> Any
            from keystone.server import wsgi

            with open(WORKER_PID, "w") as file:
                file.write(str(os.getpid()))
            return wsgi.initialize_public_application()

    Server().run()


def main():
    # type: () -> None
    # Keystone would read the arguments as its own.
    address, workers = sys.argv.pop(1), int(sys.argv.pop(1))
    os.environ["OS_KEYSTONE_CONFIG_DIR"] = FOLDER
    warnings.simplefilter("ignore")
    write_files()
    # Keystone can be configured only once in a process.
    child = os.fork()
    if not child:
        bootstrap(address)
    elif os.waitpid(child, 0)[1]:
        sys.exit("Keystone could not be set up.")
    else:
        serve(address, workers)


if __name__ == "__main__":
    main()
