# docker build -f deploy/Dockerfile -t moorage .
# BASE is any glibc image with libstdc++, Python 3.11 or newer, and pip.
ARG BASE=python:3.11-slim

FROM ${BASE} AS libraries
COPY requirements.lock /opt/
# Only the sandbox's download needs py-rattler, which would be a quarter of the whole.
RUN export UV_SYSTEM_CERTS=true UV_NO_CACHE=true UV_PYTHON_DOWNLOADS=never PATH=/tmp/uv/bin:$PATH \
    && python3 -m pip install --no-cache-dir --target /tmp/uv "uv>=0.11" \
    && uv venv --python python3 /opt/moorage \
    && sed /^py-rattler/d /opt/requirements.lock | uv pip install --python /opt/moorage --requirement - \
    && cd /opt/moorage/lib/python3*/site-packages \
    && rm -rf /tmp/uv numpy/tests numpy/*/tests \
    && /opt/moorage/bin/python -m compileall -q -j0 . \
    && /opt/moorage/bin/python -c "import numpy, re2"
ENTRYPOINT ["moorage"]

FROM libraries AS package
COPY pyproject.toml README.md LICENSE /source/
COPY libs /source/libs
COPY services /source/services
RUN python3 -m pip --python /opt/moorage install --no-cache-dir --no-deps --prefix /opt/package /source

# The control plane for docker-compose.yml.
FROM libraries AS sandbox
COPY libs/moorage/errors.py /tmp/fetch/moorage/
COPY services/moorage_sandbox/binaries.py /tmp/fetch/
RUN cd /tmp/fetch \
    && python3 -m pip install --no-cache-dir --constraint /opt/requirements.lock --target . py-rattler \
    && XDG_CACHE_HOME=/tmp/fetch/cache /opt/moorage/bin/python -c "import binaries; binaries.program('etcd')" \
    && cd cache && mkdir /opt/cache \
    && for each in .complete bin/etcd bin/kube-apiserver bin/kube-controller-manager bin/kubectl; do \
        cp --link --parents moorage/kubernetes-*/$each /opt/cache || exit; done \
    && chmod a+rx /opt/cache/moorage \
    && ln -s /opt/cache/moorage/kubernetes-*/bin/kubectl /opt/moorage/bin/ \
    && install -d -o 65532 /shared \
    && cd / && rm -r /tmp/fetch
COPY --from=package /opt/package /opt/moorage
COPY deploy/chart/crds /opt/crds
ENV PATH=/opt/moorage/bin:$PATH XDG_CACHE_HOME=/opt/cache KUBECONFIG=/shared/kubeconfig HOME=/tmp
USER 65532:65532

FROM libraries AS moorage
COPY --from=package /opt/package /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH
USER 65532:65532
