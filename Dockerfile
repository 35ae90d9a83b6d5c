# Targets: server (the default), opencl, tools and packages. See docs/deployment.md.
# It builds for the architecture that it runs on, amd64 or arm64.
ARG BASE=docker.io/library/debian:12-slim
ARG MICROMAMBA=docker.io/mambaorg/micromamba:2

FROM $MICROMAMBA AS micromamba

FROM $BASE AS build
WORKDIR /src
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY scripts/install_toolchain.sh scripts/packages.sh scripts/
RUN bash -c 'source scripts/packages.sh && install_packages "${build_packages[@]}" ca-certificates dpkg-dev file' \
    && scripts/install_toolchain.sh /opt/toolchain
ENV PATH=/opt/toolchain/bin:$PATH
COPY . .
ARG CMAKE_OPTIONS=
RUN --mount=type=cache,target=/root/.cache/ccache \
    scripts/build.sh $CMAKE_OPTIONS && cpack --config build/CPackConfig.cmake

FROM scratch AS packages
COPY --from=build /src/*.deb /

FROM $BASE AS installed
COPY --from=packages / /packages/
RUN apt-get update \
    && apt-get install -y --no-install-recommends busybox /packages/spotter_*.deb \
    && groupadd --gid 65532 spotter && useradd --uid 65532 --gid spotter spotter \
    && apt-get clean && rm -r /var/lib/apt/lists/*

FROM installed AS tools
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/*.deb \
    && apt-get clean && rm -r /var/lib/apt/lists/*
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["spotter"]

FROM installed AS opencl-files
RUN apt-get update \
    && apt-get install -y --no-install-recommends mesa-opencl-icd \
       $([ "$(dpkg --print-architecture)" != amd64 ] || echo intel-opencl-icd) \
    && install -d -o spotter -g spotter /var/cache/spotter \
    && apt-get clean && rm -r /var/lib/apt/lists/*

FROM installed AS server-files
COPY deploy/image/extract.sh /
RUN /extract.sh /extracted /usr/bin/spotter-server /bin/busybox \
    && ln -s busybox /extracted/bin/sh

FROM scratch AS settings
ENV PATH=/usr/bin:/bin SPOTTER_GRPC=0.0.0.0:50051 SPOTTER_HTTP=0.0.0.0:8080
USER 65532:65532
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --timeout=5s \
    CMD busybox wget -q -Y off -O /dev/null "http://$SPOTTER_HTTP/healthz"
ENTRYPOINT ["spotter-server"]

FROM settings AS opencl
COPY --from=opencl-files / /
ENV SPOTTER_DEVICE=auto XDG_CACHE_HOME=/var/cache/spotter
VOLUME /var/cache/spotter

FROM settings AS server
COPY --from=server-files /extracted /
