FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/poolwarden && /opt/poolwarden/bin/pip install --no-cache-dir '/source[notify]'
# For an AKS kubeconfig: --build-arg KUBELOGIN=v0.2.19
ARG KUBELOGIN=""
RUN [ -z "$KUBELOGIN" ] || /opt/poolwarden/bin/python -m bot.actions.kubelogin "$KUBELOGIN" /opt/poolwarden/bin

FROM python:3.12-slim
# For an EKS kubeconfig: --build-arg PACKAGES=awscli
ARG PACKAGES=""
# tini reaps the helpers that a git command leaves behind when it is ended for taking too long.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home poolwarden \
    && install -d -o poolwarden -g poolwarden /cache
COPY --from=build /opt/poolwarden /opt/poolwarden
ENV PATH=/opt/poolwarden/bin:$PATH XDG_CACHE_HOME=/cache
USER 10001:10001
WORKDIR /home/poolwarden
EXPOSE 8080
ENTRYPOINT ["tini", "--", "poolwarden"]
CMD ["--help"]
