"""Prints each live outlier. Usage: consume.py BROKERS REGISTRY_URL TOPIC_PREFIX

Needs `pip install 'confluent-kafka[avro,schemaregistry]'`.
"""

import sys
from typing import Any

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def main(brokers: str, registry: str, prefix: str) -> None:
    topic = f"{prefix}.outliers"
    decode = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": f"{prefix}-python-example",
            "auto.offset.reset": "earliest",
            # Otherwise records of aborted transactions are read too.
            "isolation.level": "read_committed",
            # An offset is stored only once its record has been handled.
            "enable.auto.offset.store": False,
        }
    )
    consumer.subscribe([topic])
    try:
        while True:
            if (message := consumer.poll(1)) is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            outlier: Any = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
            if not outlier["historical"]:
                print(outlier["event_id"], outlier["kind"], outlier["message"], flush=True)
            consumer.store_offsets(message)
    finally:
        consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
