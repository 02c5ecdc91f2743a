"""nginx on loopback, passing for a Swift that holds every object that is asked for."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SIZES = {"small": 4096, "huge": 700_000_000}
CONFIGURATION = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr error;
events {{ worker_connections 8192; }}
http {{
    access_log off; sendfile on; tcp_nopush on; open_file_cache max=10;
    keepalive_requests 1000000000; client_max_body_size 0; lingering_time 1h;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} backlog=4096;
        root {folder};
        add_header X-Trans-Id tx$request_id;
        if ($request_method = PUT) {{ return 201; }}
        if ($request_method = DELETE) {{ return 204; }}
        location ~ /huge_ {{ try_files /huge =404; }}
        location / {{ try_files /small =404; }}
    }}
}}
"""


@contextmanager
def serving(folder: Path, cpu: int) -> Iterator[str]:
    """Yields the storage URL."""
    for name, size in SIZES.items():
        with (folder / name).open("wb") as file:
            file.truncate(size)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIGURATION.format(folder=folder, port=port))
    command = ["taskset", "-c", str(cpu), "nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")]
    with subprocess.Popen(command) as server:
        try:
            while not (folder / "nginx.pid").exists():
                assert server.poll() is None, "nginx did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1/AUTH_benchmark"
        finally:
            server.kill()
