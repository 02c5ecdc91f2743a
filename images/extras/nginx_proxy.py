"""Runs nginx as a plain reverse proxy to memory storage, to show the least that any proxy could cost.

It checks no token, reads no ring for a request, keeps no log, and writes one copy of an object in place of
three. Memory storage does not mind which device and partition a request names.
"""

import os
from pathlib import Path

from swift.common.ring import Ring

FOLDER = Path("/tmp")
CONFIGURATION = """
daemon off; worker_processes {workers}; pid {folder}/nginx.pid; error_log stderr warn;
events {{ worker_connections 16384; }}
http {{
    access_log off; client_max_body_size 0; keepalive_requests 1000000000; keepalive_timeout 1h;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off;
    proxy_buffer_size 1m; proxy_buffers 4 1m; client_body_buffer_size 1m;
    proxy_set_header Connection ""; proxy_set_header X-Timestamp $msec;
    # The lab opens its account with a POST, for which Swift's proxy creates it.
    map $request_method $to_account {{ POST PUT; default $request_method; }}
    {upstreams}
    server {{
        listen 8080 backlog=4096;
        location = /healthcheck {{ return 200 OK; }}
        location = /auth/v1.0 {{
            add_header X-Auth-Token none; add_header X-Storage-Url http://$http_host/v1/AUTH_system;
            return 200;
        }}
        location ~ ^/v1/[^/]+/[^/]+/. {{ rewrite ^/v1(.*) /d/0$1 break; proxy_pass http://object; }}
        location ~ ^/v1/[^/]+/. {{ rewrite ^/v1(.*) /d/0$1 break; proxy_pass http://container; }}
        location /v1/ {{
            rewrite ^/v1(.*) /d/0$1 break; proxy_method $to_account; proxy_pass http://account;
        }}
    }}
}}
"""


def upstream(kind: str) -> str:
    addresses = {(device["ip"], device["port"]) for device in Ring("/etc/swift", ring_name=kind).devs}
    servers = "".join(f"server {ip}:{port}; " for ip, port in sorted(addresses))
    return f"upstream {kind} {{ {servers} keepalive 1024; keepalive_requests 1000000000; }}"


if __name__ == "__main__":
    upstreams = "\n".join(map(upstream, ("account", "container", "object")))
    text = CONFIGURATION.format(workers=os.environ["SWIFT_WORKERS"], folder=FOLDER, upstreams=upstreams)
    (FOLDER / "nginx.conf").write_text(text)
    # The lab knows a proxy's processes by this name, which nginx keeps in their titles.
    os.execv("/usr/sbin/nginx", ["swift-proxy-server", "-e", "stderr", "-c", str(FOLDER / "nginx.conf")])
