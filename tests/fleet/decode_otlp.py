"""Decodes OTLP requests with OpenTelemetry's own classes, and prints them as one JSON list.

Each line of the input is a signal's name and a request in hexadecimal.
"""

import json
import sys

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SIGNALS = {
    "logs": (ExportLogsServiceRequest, "Logs", "logRecords"),
    "metrics": (ExportMetricsServiceRequest, "Metrics", "metrics"),
    "traces": (ExportTraceServiceRequest, "Spans", "spans"),
}


def plain(node):
    """Turns attribute lists into objects, and typed values into JSON's own."""
    if isinstance(node, list):
        return [plain(item) for item in node]
    if not isinstance(node, dict):
        return node
    if len(node) == 1 and (kind := next(iter(node))).endswith("Value"):
        if kind == "arrayValue":
            return plain(node[kind].get("values", []))
        return int(node[kind]) if kind == "intValue" else node[kind]
    fields = {name: plain(value) for name, value in node.items()}
    if "attributes" in fields:
        fields["attributes"] = {it["key"]: it["value"] for it in fields["attributes"]}
    return fields


items = []
for line in sys.stdin:
    signal, _, encoded = line.strip().partition(" ")
    kind, group, field = SIGNALS[signal]
    request = kind.FromString(bytes.fromhex(encoded))
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "the request has fields that the protocol does not"
    for resource in plain(MessageToDict(request)).get(f"resource{group}", []):
        for scope in resource[f"scope{group}"]:
            about = {"signal": signal, "resource": resource["resource"]["attributes"]}
            items += [item | about for item in scope[field]]
json.dump(items, sys.stdout)
