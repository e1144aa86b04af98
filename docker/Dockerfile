FROM python:3.14-slim AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /srv
ENTRYPOINT ["python", "/src/docker/entry.py"]


FROM base AS trainer
ARG PIP_EXTRA_INDEX_URL
# torch has its own layer, so that a change to the source does not download it again.
COPY constraints.txt /src/
RUN pip install --constraint /src/constraints.txt torch
COPY . /src
RUN pip install --constraint /src/constraints.txt "/src[train,postgres,s3]"


FROM base AS service
COPY . /src
RUN pip install --constraint /src/constraints.txt "/src[s3]"
RUN chmod -R a+rX /src && install -d -o 10001 -g 10001 -m 700 keys
USER 10001:10001
ENV NEXTPICK_HOST=0.0.0.0 NUMBA_CACHE_DIR=/tmp/numba XDG_CACHE_HOME=/tmp/cache
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"]
