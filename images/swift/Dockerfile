# Unmodified Swift on any Python runtime. RUNTIME_BASE supplies the interpreter, pip, and a C toolchain or apt.
# The steps are few, since on some storage drivers each costs a walk over all the image's files.
ARG DEBIAN_BASE
ARG RUNTIME_BASE

# The interpreter images' apt sources are dead, so the one missing C library comes from here as source.
# So do today's certificate authorities, since those images know only the ones of their last build.
FROM ${DEBIAN_BASE} AS sources
RUN mkdir /src && cd /src \
 && find /etc/apt -type f \( -name '*.list' -o -name '*.sources' \) \
        -exec sed -i -e 's/^deb \(.*\)/&\ndeb-src \1/' -e 's/^Types: deb$/& deb-src/' {} + \
 && apt-get -o Acquire::Languages=none update \
 && apt-get source --download-only liberasurecode \
 && mv liberasurecode_1.6.3.orig.tar.?z liberasurecode.tar \
 && apt-get download ca-certificates && dpkg-deb -x ca-certificates_*.deb authorities \
 && awk 1 authorities/usr/share/ca-certificates/mozilla/*.crt >authorities.pem \
 && rm -r authorities ca-certificates_*.deb /var/lib/apt/lists
COPY images/ca images/stand-ins/toolchain images/swift/install images/swift/*.txt /src/

FROM ${RUNTIME_BASE}
ARG RUNTIME_BASE
ARG PYTHON=python
USER root
ENTRYPOINT []
# PyPy would size its nursery from the host's cache, and its speed would differ from host to host.
# This is what it takes on the article's Xeon E5-2699 v4: half of a 55 MB cache.
ENV SWIFTLAB_BASE=${RUNTIME_BASE} PYTHON=${PYTHON} PYPY_GC_NURSERY=28MB \
    PATH=/opt/swiftlab/bin:$PATH PYTHONPATH=/opt/swiftlab/lib
COPY --from=sources /src /tmp/build
RUN sh /tmp/build/install
USER swift
COPY --chown=8080:8080 images/swift/rootfs /opt/swiftlab
