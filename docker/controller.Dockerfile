ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends python3-venv ca-certificates passwd \
    && rm -r /var/lib/apt/lists \
    && useradd --system --uid 8470 --create-home --home-dir /var/lib/hoplab hoplab \
    && install -d -o hoplab /secrets/postgres /secrets/prometheus /secrets/grafana /secrets/agents \
    && python3 -m venv /opt/hoplab
ENV PATH=/opt/hoplab/bin:$PATH HOPLAB_HOME=/var/lib/hoplab PIP_NO_CACHE_DIR=1
COPY requirements/runtime.txt /src/
RUN pip install --quiet --requirement /src/runtime.txt
COPY LICENSE README.md pyproject.toml /src/
COPY controller/src /src/controller/src
COPY experiments /src/experiments
COPY dashboards /src/dashboards
# A checkout on Windows has text files in place of these links.
RUN ln -sfn /src/experiments /src/controller/src/hoplab/studies/experiments \
    && ln -sfn /src/dashboards /src/controller/src/hoplab/lab/dashboards \
    && pip install --quiet --no-deps --no-build-isolation /src \
    && mv /src/experiments /experiments && rm -r /src
COPY docker/make_secrets.py /opt/hoplab/
# For joining nodes. LICENSE keeps the pattern from failing where no agent has been built.
COPY LICENSE dis[t]/hoplab-agent-* /opt/hoplab/agents/
ENV HOPLAB_AGENTS=/opt/hoplab/agents
USER hoplab
CMD ["hoplab", "serve"]
