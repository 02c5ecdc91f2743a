# Where scripts/benchmark runs: the runner, a server that costs little, and the generator to beat.
ARG RUNNER
FROM ${RUNNER}
ENTRYPOINT ["python", "/lab/benchmarks/generator.py"]
RUN apt-get update \
 && apt-get install -y --no-install-recommends nginx wrk \
 && rm -rf /var/lib/apt/lists/* && apt-get clean
