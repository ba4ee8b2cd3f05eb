"""GPU stream processing for NumPy arrays and Arrow tables, without a launch for each batch.

A `Pipeline` of stages opens an `Engine`, through which samples stream::

    pipeline = rm.Pipeline([rm.lowpass(3000, decimate=4), rm.spectrum(256)])
    with pipeline.open(rate=48_000) as engine:
        spectra = engine.process(samples)

A `Query` does the same for rows, and `bench` tells which mode is faster on this machine.
"""

from ._bench import Report, bench
from ._document import Stage
from ._native import BaseEngine, Engine, Error, QueryEngine, Table, __version__
from ._pipeline import Pipeline
from ._query import Query
from ._signal_stages import (
    bandpass,
    channelize,
    components,
    convert,
    crc32,
    fft,
    fir,
    fm_demod,
    highpass,
    ifft,
    iir,
    kv,
    lowpass,
    magnitude,
    match,
    matrix,
    mel,
    reduce,
    resample,
    scan,
    shift,
    spectrum,
    wgsl,
)
from ._signal_stages import zip as zip
from ._table_stages import filter as filter
from ._table_stages import lookup, window
from ._table_stages import map as map

# `filter`, `map` and `zip` are left out, so that `import *` does not hide Python's own.
__all__ = [
    "BaseEngine",
    "Engine",
    "Error",
    "Pipeline",
    "Query",
    "QueryEngine",
    "Report",
    "Stage",
    "Table",
    "__version__",
    "bandpass",
    "bench",
    "channelize",
    "components",
    "convert",
    "crc32",
    "fft",
    "fir",
    "fm_demod",
    "highpass",
    "ifft",
    "iir",
    "kv",
    "lookup",
    "lowpass",
    "magnitude",
    "match",
    "matrix",
    "mel",
    "reduce",
    "resample",
    "scan",
    "shift",
    "spectrum",
    "wgsl",
    "window",
]
