FROM python:3.13-slim AS build
WORKDIR /src
RUN python -m venv /opt/ridged
# Dependencies come first, so that a change to the code reuses their layer.
COPY requirements/dask.txt requirements/
RUN /opt/ridged/bin/pip install --no-cache-dir --requirement requirements/dask.txt
COPY pyproject.toml ./
COPY app app
COPY ridged ridged
RUN /opt/ridged/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
# A new named volume takes the owner of /models.
RUN useradd --uid 10001 --create-home ridged && install -d -o ridged -g ridged /models
COPY --from=build /opt/ridged /opt/ridged
ENV PATH=/opt/ridged/bin:$PATH \
    RIDGED_HOST=0.0.0.0 \
    RIDGED_PORT=8000 \
    RIDGED_MODELS_DIR=/models
USER 10001
WORKDIR /home/ridged
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['RIDGED_PORT']); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["ridged", "serve"]
