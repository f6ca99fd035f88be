asyncapi: 3.0.0
info:
  title: ASPIRE events
  version: 0.1.0
  description: >-
    The public topics. Values are Avro: in the Confluent wire format when a schema registry is configured, and otherwise
    in Avro's single-object encoding. Read with isolation.level=read_committed. See docs/consumers.md.
defaultContentType: application/octet-stream

servers:
  kafka:
    host: "{brokers}"
    protocol: kafka
    variables:
      brokers: { default: "localhost:9092" }

channels:
  status:
    address: "{prefix}.status"
    description: What jobs and checks say about themselves. Publish through a sidecar where you can.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Status:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./status.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `name`." }
  runs:
    address: "{prefix}.runs"
    description: One record for each change to a run. The highest revision of a run_key is the truth.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Run:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./runs.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `name`." }
  outliers:
    address: "{prefix}.outliers"
    description: A value outside its limits, or an abnormal pattern.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Outlier:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./outliers.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `name`." }
  sla:
    address: "{prefix}.sla"
    description: A run reaching Warning or Alert, its end there, and a series' return to OK.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Sla:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./sla.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `name`." }
  refreshes:
    address: "{prefix}.refreshes"
    description: Each step of a refresh.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Refresh:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./refreshes.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `refresh`." }
  dead-letters:
    address: "{prefix}.dead-letters"
    description: A record that a service could not read.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      DeadLetter:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./dead-letters.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `service`." }
  commands:
    address: "{prefix}.commands"
    description: Operators' commands, with who gave them.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Command:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./commands.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `subject`." }
  notes:
    address: "{prefix}.notes"
    description: Each edit of a catalogue entry. Kept for ever.
    parameters:
      prefix: { $ref: "#/components/parameters/prefix" }
    messages:
      Note:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ./notes.avsc }
        bindings:
          kafka:
            key: { type: string, description: "The record's `event_id`." }

operations:
  sendStatus: { action: send, channel: { $ref: "#/channels/status" } }
  sendRun: { action: send, channel: { $ref: "#/channels/runs" } }
  sendOutlier: { action: send, channel: { $ref: "#/channels/outliers" } }
  sendSla: { action: send, channel: { $ref: "#/channels/sla" } }
  sendRefresh: { action: send, channel: { $ref: "#/channels/refreshes" } }
  sendDeadLetter: { action: send, channel: { $ref: "#/channels/dead-letters" } }
  sendCommand: { action: send, channel: { $ref: "#/channels/commands" } }
  sendNote: { action: send, channel: { $ref: "#/channels/notes" } }
  receiveStatus: { action: receive, channel: { $ref: "#/channels/status" } }

components:
  parameters:
    prefix:
      description: The setting kafka.topic_prefix. One prefix is one environment.
      default: aspire
