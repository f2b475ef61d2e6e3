# The runner and a project's locked dependencies, in separate environments. The project itself is mounted at run time.
# No BuildKit-only syntax: the Docker SDK for Python has only the classic builder.
# Few instructions: on an engine with the containerd store, each takes seconds even if it changes no file.
ARG BASE_IMAGE=python:3.12.16-slim-trixie@sha256:dacd1678a25ee255c22ea5de948374f5542db3562dd365038b14349051ea156c

FROM ${BASE_IMAGE} AS runner
# The final stages drop it.
# hadolint ignore=DL3002
USER 0

ARG SYSTEM_PACKAGES=""
COPY requirements/uv.txt requirements/runner.txt /opt/agent-eval/requirements/
COPY runner /opt/agent-eval/runner
# The official images come without the standard library's bytecode, and the container's user cannot write it.
# The runner needs Python 3.11. Under an older base, uv fetches one for the runner alone.
# The user chooses the system packages and their versions.
# hadolint ignore=DL3008,SC2086
RUN export UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR=/opt/python \
    && { python3 -m compileall -q -x '/(site-packages|tests?|idlelib|lib2to3)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" & } \
    && python3 -m pip install --quiet --no-cache-dir --target /tmp/uv --require-hashes -r /opt/agent-eval/requirements/uv.txt \
    && /tmp/uv/bin/uv venv --quiet --python '>=3.11,<3.15' /opt/runner \
    && /tmp/uv/bin/uv pip install --quiet --python /opt/runner --compile-bytecode --require-hashes \
        -r /opt/agent-eval/requirements/runner.txt \
    && /opt/runner/bin/python -m compileall -q /opt/agent-eval/runner \
    && for site in /opt/runner/lib/python3*/site-packages; do echo /opt/agent-eval/runner > "$site/agent-eval.pth"; done \
    && wait $! \
    && rm -r /tmp/uv \
    && echo 'agent:x:1001:1001::/tmp:/bin/sh' >> /etc/passwd \
    && if [ -n "$SYSTEM_PACKAGES" ]; then \
        apt-get update -qq \
        && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $SYSTEM_PACKAGES \
        && rm -rf /var/lib/apt/lists/*; \
    fi
ENTRYPOINT ["/opt/runner/bin/python", "-P", "-m", "agent_eval"]

FROM runner AS installed
# PROJECT_FILES is a directory of the build context that holds the lockfile, and PROJECT the project's place within it.
# BUILD_ID is part of the cache key: no other build may rest on layers that are removed for holding credentials.
ARG PROJECT_FILES=examples/support-crew PROJECT=. EXTRAS="" NODE="" INDEX_URL="" INDEX_NETRC="" BUILD_ID=""
COPY ${PROJECT_FILES} /opt/dependencies
RUN UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR=/opt/python \
    /opt/runner/bin/python -m agent_eval.container.install /opt/dependencies "$PROJECT" /opt/project \
    --python "$(command -v python3)" --node "$NODE" --extras "$EXTRAS" --index-url "$INDEX_URL"
USER 1001:1001

# A stage's history keeps its build arguments. This one has the environment without the index's credentials.
FROM runner
COPY --from=installed /opt/project /opt/project
USER 1001:1001
