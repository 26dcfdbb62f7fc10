# Any image with Node 20.19 or later, npm and /bin/sh will do. The chart's sidecar needs the shell.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/setup.js scripts/bundle.js scripts/code-cache* scripts/
COPY src src
RUN node scripts/setup.js --installed

FROM ${BASE}
LABEL org.opencontainers.image.title=graceguard \
      org.opencontainers.image.description="Prevents, explains and safely resolves Kubernetes pods stuck in Terminating" \
      org.opencontainers.image.licenses=Apache-2.0
WORKDIR /app
COPY --from=build /source/dist/cli/main.js dist/cli/
COPY --from=build /source/dist/bundle dist/bundle
COPY package.json LICENSE ./
COPY policies policies
RUN rm -rf /usr/local/lib/node_modules /usr/local/include/node /opt/yarn* \
      /usr/local/bin/npm /usr/local/bin/npx /usr/local/bin/corepack /usr/local/bin/yarn* \
 && ln -s /app/dist/cli/main.js /usr/local/bin/graceguard
ENV NODE_ENV=production
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8443 9090 9091
ENTRYPOINT ["graceguard"]
CMD ["--help"]
