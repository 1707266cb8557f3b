# docker build -f deploy/Dockerfile -t moorage .
# BASE is any glibc image with Python 3.11 or newer, and pip.
ARG BASE=python:3.11-slim

FROM ${BASE} AS libraries
ENV UV_SYSTEM_CERTS=true UV_NO_CACHE=true UV_COMPILE_BYTECODE=true UV_PYTHON_DOWNLOADS=never
ENV PATH=/opt/uv/bin:$PATH
RUN python3 -m pip install --no-cache-dir --target /opt/uv "uv>=0.11"
COPY requirements.lock /source/
# Only the sandbox's download needs py-rattler, which is a fifth of the whole.
RUN uv venv --python python3 /opt/moorage \
    && sed /^py-rattler/d /source/requirements.lock | uv pip install --python /opt/moorage --requirement -

FROM libraries AS kubernetes
COPY libs/moorage/__init__.py libs/moorage/errors.py /source/moorage/
COPY services/moorage_sandbox/binaries.py /source/
RUN uv pip install --python /opt/moorage --constraint /source/requirements.lock --target /source py-rattler \
    && cd /source && XDG_CACHE_HOME=/tmp/cache /opt/moorage/bin/python -c "import binaries; binaries.program('etcd')" \
    && cd /tmp/cache && mkdir /opt/cache \
    && for each in .complete bin/etcd bin/kube-apiserver bin/kube-controller-manager bin/kubectl; do \
        cp --parents moorage/kubernetes-*/$each /opt/cache; done \
    && rm -r /tmp/cache

FROM libraries AS package
COPY pyproject.toml README.md LICENSE /source/
COPY libs /source/libs
COPY services /source/services
RUN uv pip install --python /opt/moorage --no-deps --prefix /opt/package /source

FROM ${BASE} AS runtime
COPY --from=libraries /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH
ENTRYPOINT ["moorage"]

# The control plane for docker-compose.yml.
FROM runtime AS sandbox
COPY --from=kubernetes /opt/cache /opt/cache
RUN ln -s /opt/cache/moorage/kubernetes-*/bin/kubectl /opt/moorage/bin/ && install -d -o 65532 /shared
COPY --from=package /opt/package /opt/moorage
COPY deploy/chart/crds /opt/crds
ENV XDG_CACHE_HOME=/opt/cache KUBECONFIG=/shared/kubeconfig HOME=/tmp
USER 65532:65532

FROM runtime AS moorage
COPY --from=package /opt/package /opt/moorage
USER 65532:65532
