# From the top of the repository:
#
#     docker build -f docker/Dockerfile -t scrapegate .
#     docker build -f docker/Dockerfile -t scrapegate --build-arg BASE=nginx:stable .

ARG BASE=debian:bookworm-slim

FROM $BASE AS build

# The official image sets NGINX_VERSION and has no headers, so its source is fetched.
ARG NGINX_DOWNLOADS=https://nginx.org/download

WORKDIR /scrapegate
COPY tools tools
RUN if [ -z "${NGINX_VERSION-}" ]; then \
        tools/packages build && ln -s /usr/share/nginx/src /nginx; \
    else \
        tools/packages libraries && mkdir /nginx \
        && curl -fsSL -o /nginx.tar.gz "$NGINX_DOWNLOADS/nginx-$NGINX_VERSION.tar.gz" \
        && tar -xf /nginx.tar.gz -C /nginx --strip-components=1; \
    fi

COPY CHANGELOG.md LICENSE Makefile README.md config config.make ./
COPY conf conf
COPY docs docs
COPY src src
COPY www www
RUN make install NGINX_SRC=/nginx CFLAGS="-O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2" \
    PREFIX=/usr DESTDIR=/staged

FROM $BASE

# curl runs the health check, and brings libcurl, libpsl and libssl under this release's names.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates curl libcsv3 libidn2-0 libjansson4 publicsuffix \
        $([ -n "${NGINX_VERSION-}" ] || echo nginx libnginx-mod-stream) \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --shell /usr/sbin/nologin scrapegate \
    && install -d -o 10001 -g 10001 -m 770 /var/spool/scrapegate

COPY --from=build /staged/usr /usr
COPY docker/nginx.conf docker/no-preset.conf /usr/share/nginx/scrapegate/image/
COPY docker/start /usr/bin/scrapegate-start

ENV SCRAPEGATE_LISTEN=0.0.0.0:8080 \
    SCRAPEGATE_ADMIN=http://127.0.0.1:8080/scrapegate/admin \
    SCRAPEGATE_TOKEN_FILE=/tmp/scrapegate/admin.token

USER 10001:10001
EXPOSE 8080
STOPSIGNAL SIGQUIT
HEALTHCHECK --interval=10s --timeout=3s \
    CMD curl -fsS --noproxy '*' "http://$SCRAPEGATE_LISTEN/scrapegate/health" || exit 1

ENTRYPOINT []
CMD ["scrapegate-start"]
