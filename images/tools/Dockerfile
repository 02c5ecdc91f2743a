# Profilers and clients, for `swiftlab profile` and the study "checks". The runner builds it on itself.
ARG BASE
FROM ${BASE}
COPY . /usr/lib/swiftlab/tools/
RUN apt-get update \
 && apt-get install -y --no-install-recommends linux-perf \
 && rm -rf /var/lib/apt/lists/* && apt-get clean \
 && pip install --no-deps --no-compile -r /usr/lib/swiftlab/tools/requirements.txt && pip check
