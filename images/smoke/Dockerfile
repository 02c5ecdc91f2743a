# Where `scripts/test --smoke` runs: the runner plus pytest, at the version that the other tests use.
ARG RUNNER
FROM ${RUNNER}
COPY images/tests/requirements.txt /usr/lib/swiftlab/build/tests.txt
RUN pip install --constraint /usr/lib/swiftlab/build/tests.txt pytest
