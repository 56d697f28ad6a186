# From the repository's root: docker build -f examples/deploy/Dockerfile -t orders .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN make install-c install-command PREFIX=/out \
 && cc -O2 examples/orders/orders.c -I/out/include /out/lib/libgrace.a -o /out/bin/orders

FROM debian:bookworm-slim
COPY --from=build /out/bin/ /usr/local/bin/
RUN install -d -o nobody /data
USER nobody
EXPOSE 8080
# As PID 1 it reaps orphans, and gets SIGTERM to the program even through a shell.
ENTRYPOINT ["grace", "run", "--"]
CMD ["orders", "0.0.0.0:8080", "/data"]
