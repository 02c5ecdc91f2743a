"""Usage: python -m swiftlab_purge PREFIX   Empties the containers of that prefix on this node's disk.

Every node holds a replica of everything, so its own listings name all its objects. Nothing may be
writing to those containers meanwhile.
"""

import glob
import os
import shutil
import sys

from swift.common.storage_policy import POLICIES
from swift.common.utils import hash_path, storage_directory
from swift.container.backend import ContainerBroker
from swift.obj.diskfile import get_data_dir

DEVICE = "/srv/node/d1"


def purge(path, prefix):
    # type: (str, str) -> None
    broker = ContainerBroker(path)
    # Also merges the updates that are still pending.
    info = broker.get_info()
    account, container = info["account"], info["container"]
    if not container.startswith(prefix):
        return
    with broker.get() as connection:
        rows = connection.execute("SELECT name, storage_policy_index FROM object").fetchall()
        for name, index in rows:
            part = POLICIES.get_object_ring(index, "/etc/swift").get_part(account, container, name)
            folder = storage_directory(get_data_dir(index), part, hash_path(account, container, name))
            if os.path.isdir(os.path.join(DEVICE, folder)):
                shutil.rmtree(os.path.join(DEVICE, folder))
        if rows:
            connection.execute("DELETE FROM object")
            connection.commit()


if __name__ == "__main__":
    for database in glob.glob(DEVICE + "/containers/*/*/*/*.db"):
        purge(database, sys.argv[1])
