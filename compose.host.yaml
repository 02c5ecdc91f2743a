# The launcher adds this for an experiment with an existing cluster, whose URL must mean what it does on the host.
services:
  runner:
    network_mode: host
    environment:
      # The host's certificates, as they were when the image was built.
      SSL_CERT_FILE: /usr/lib/swiftlab/ca.crt
