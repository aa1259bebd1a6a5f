"""Sends a gauge for two seconds, and the log line in its argument, with the OpenTelemetry SDK."""

import sys
import time

from opentelemetry._logs import LogRecord
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.metrics import Observation
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

resource = Resource({"service.name": "tikv", "service.instance.id": "tikv-0"})

logs = LoggerProvider(resource=resource)
logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
logs.get_logger("test").emit(LogRecord(timestamp=time.time_ns(), body=sys.argv[1]))

reader = PeriodicExportingMetricReader(OTLPMetricExporter(), export_interval_millis=250)
metrics = MeterProvider(resource=resource, metric_readers=[reader])
metrics.get_meter("test").create_observable_gauge("queue_depth", [lambda _options: [Observation(42)]])
time.sleep(2)
metrics.shutdown()
