FROM python:3.14-slim AS build
WORKDIR /src
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
RUN python -m venv --without-pip /opt/ridged
# Dependencies come first, so that a change to the code reuses their layer.
COPY requirements/dask.txt requirements/
RUN pip --python /opt/ridged install --no-cache-dir --requirement requirements/dask.txt
# Their tests, C sources and debug symbols never run. NumPy's and SciPy's binaries were patched
# after linking, which strip can corrupt.
RUN cd /opt/ridged/lib/python3.*/site-packages \
    && find . -type d -name tests -prune -exec rm -r {} + \
    && find . -regex '.*\.\(c\|cc\|cpp\|h\|pyx\|pxd\)' -delete \
    && strip _polars_runtime_32/*.so csimdjson*.so fastexcel/*.so httptools/parser/*.so uvloop/*.so
COPY pyproject.toml ./
COPY app app
COPY ridged ridged
RUN pip --python /opt/ridged install --no-cache-dir --no-deps .
# Fails the build if anything that was removed is needed after all.
RUN /opt/ridged/bin/python -I -c "import app.main, app.training.fit, app.export.model, distributed, fastexcel, polars, scipy.optimize, simdjson, uvloop"

FROM python:3.14-slim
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
