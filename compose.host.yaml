# The launcher adds this for an experiment with an existing cluster, whose URL must mean what it does on the host.
services:
  runner:
    network_mode: host
