# Stands in for python:3.11-slim and nats:2.10-alpine where there is no registry. It trusts what the host trusts.
FROM scratch
ADD debian.tar /
COPY trusted.crt /etc/ssl/certs/ca-certificates.crt
ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt PIP_CERT=/etc/ssl/certs/ca-certificates.crt
RUN python3 -m compileall -q -j0 /usr/lib/python3.*
