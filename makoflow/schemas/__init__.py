"""Avro in Confluent's wire format, derived from the Python types."""

from makoflow.schemas.codec import Codec, RecordType
from makoflow.schemas.derive import Envelope, avro_schema
from makoflow.schemas.registry import HttpRegistry, Registry

__all__ = ["Codec", "Envelope", "HttpRegistry", "RecordType", "Registry", "avro_schema"]
