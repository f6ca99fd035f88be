"""Another team's view of the topics: Confluent's own Python client, through the registry."""

import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.system import ROOT, Record, System


class Direct:
    """Its producer keeps the client's default partitioner, which is not Java's."""

    def __init__(self, system: System, schema: str | None = None) -> None:
        assert system.kafka and system.kafka.registry
        self.prefix, self.settings = (
            system.prefix,
            {"bootstrap.servers": system.kafka.plain or system.kafka.brokers, "log_level": 0},
        )
        self.registry = SchemaRegistryClient({"url": system.kafka.registry})
        self.serializer = AvroSerializer(self.registry, schema or (ROOT / "schemas/status.avsc").read_text())
        self.producer = Producer(self.settings | {"enable.idempotence": True})
        self.admin = AdminClient(self.settings)

    def write(self, event: Record | bytes, **where: Any) -> None:
        topic = f"{self.prefix}.status"
        context = SerializationContext(topic, MessageField.VALUE)
        self.producer.produce(topic, event if isinstance(event, bytes) else self.serializer(event, context), **where)
        assert self.producer.flush(240) == 0

    def read(self, name: str) -> list[Record]:
        topic, decode = f"{self.prefix}.{name}", AvroDeserializer(self.registry)
        consumer = Consumer(
            self.settings | {"group.id": "reader", "enable.partition.eof": True, "enable.auto.commit": False}
        )
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
        records, deadline = [], time.monotonic() + 90
        while unread:
            assert time.monotonic() < deadline, f"{topic} has no end"
            if (message := consumer.poll(1)) is None:
                continue
            if message.error() is None:
                record = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
                records.append(record | {"_key": message.key(), "_partition": message.partition()})
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
        consumer.close()
        return records
