#!/bin/sh
# Puts nginx in the place of Swift's proxy.
set -eu
apt-get -o Acquire::Languages=none update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nginx
rm -r /var/lib/apt/lists/*
install -m 755 nginx_proxy.py "$(command -v swift-proxy-server)"
