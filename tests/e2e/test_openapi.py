"""The OpenAPI document is valid, and the running sidecar does what it says."""

import gzip
import json
import re

import jsonschema
import pytest
from openapi_spec_validator import validate

from harness import ROOT

DOCUMENT = json.loads((ROOT / "services/sidecar/openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]
POSTS = [path for path, item in DOCUMENT["paths"].items() if "post" in item]


def conforms(value, schema):
    jsonschema.validate(value, {**schema, "components": DOCUMENT["components"]}, jsonschema.Draft202012Validator)


def call(system, method, path, **request):
    """Makes a request, and checks that the document describes the reply."""
    reply = system.http.request(method, system.url("sidecar", path), timeout=60, **request)
    described = DOCUMENT["paths"][path][method]["responses"][str(reply.status_code)]
    if "$ref" in described:
        described = DOCUMENT["components"]["responses"][described["$ref"].rpartition("/")[2]]
    assert all(header in reply.headers for header in described.get("headers", {}))
    if reply.content:
        media = reply.headers["Content-Type"].partition(";")[0]
        conforms(reply.json() if media == "application/json" else reply.text, described["content"][media]["schema"])
    return reply


def examples(path):
    for media, content in DOCUMENT["paths"][path]["post"]["requestBody"]["content"].items():
        for example in content["examples"].values():
            conforms(example["value"], content["schema"])
            yield media, (json.dumps(example["value"]) if media == "application/json" else example["value"]).encode()


def test_the_document_is_valid_and_lists_every_route_and_field():
    validate(DOCUMENT)
    sources = "".join(file.read_text() for file in (ROOT / "services/sidecar/src").rglob("*.rs"))
    assert set(re.findall(r'\.route\(\s*"([^"]+)"', sources)) | {"/healthz", "/readyz", "/metrics"} == set(
        DOCUMENT["paths"]
    )
    avro = json.loads((ROOT / "schemas/status.avsc").read_text())
    assert list(SCHEMAS["Event"]["properties"]) == [field["name"] for field in avro["fields"]]


def test_every_page_and_example_is_served_as_described(local):
    local.start("sidecar")
    assert call(local, "get", "/openapi.json").json() == DOCUMENT
    for path in DOCUMENT["paths"].keys() - POSTS:
        assert call(local, "get", path).status_code == 200
    for path in POSTS:
        for media, body in examples(path):
            assert call(local, "post", path, data=body, headers={"Content-Type": media}).ok
            packed = {"Content-Type": media, "Content-Encoding": "gzip"}
            assert call(local, "post", path, data=gzip.compress(body), headers=packed).ok
    for event in local.expect("status", 16):
        conforms(event, SCHEMAS["Event"])


@pytest.mark.parametrize("path", POSTS)
def test_refusals_are_as_described(local, path):
    local.start("sidecar")
    good = next(examples(path))[1]
    assert call(local, "post", path, data=good[:-5]).status_code == 400
    assert call(local, "post", path, data=good, headers={"Content-Encoding": "br"}).status_code == 415
    huge = gzip.compress(b" " * (16 * 2**20 + 1))
    assert call(local, "post", path, data=huge, headers={"Content-Encoding": "gzip"}).status_code == 413
    assert local.tail("status") == []


def test_a_batch_with_one_bad_event_is_a_partial_success(local):
    local.start("sidecar")
    [good] = json.loads(next(examples("/api/v1/lineage/batch"))[1])
    reply = call(local, "post", "/api/v1/lineage/batch", json=[good, {**good, "eventTime": "never"}]).json()
    assert (reply["status"], reply["failed_events"][0]["index"]) == ("partial_success", 1)


def test_the_stated_limits_of_an_event_are_the_servers(local):
    local.start("sidecar")
    fields = SCHEMAS["Event"]["properties"]

    def accepted(field, value):
        event = {"name": "J", "status": "Completed", field: value}
        return call(local, "post", "/v1/events", json=event).ok

    for field, rules in fields.items():
        assert all(accepted(field, symbol) for symbol in rules.get("enum", [])), field
        assert "enum" not in rules or not accepted(field, "Other"), field
        if most := rules.get("maxLength"):
            assert accepted(field, "x" * most) and not accepted(field, "x" * (most + 1)), field
        if most := rules.get("maxProperties"):
            entries = [{f"k{n}": 1 for n in range(size)} for size in (most, most + 1)]
            assert accepted(field, entries[0]) and not accepted(field, entries[1]), field


def test_tokens_are_asked_for_where_the_document_says(local):
    secret = "a-token-for-other-jobs"
    local.configure(f'[[security.token]]\nname = "x"\nsecret = "{secret}"\naccess = "publish"\njobs = ["X*"]')
    local.start("sidecar")
    for path in DOCUMENT["paths"].keys() - POSTS:
        is_open = DOCUMENT["paths"][path]["get"].get("security") == []
        assert call(local, "get", path).status_code == (200 if is_open else 401)
    for path in POSTS:
        media, body = next(examples(path))
        for token, status in [({}, 401), ({"Authorization": f"Bearer {secret}"}, 403)]:
            assert call(local, "post", path, data=body, headers={"Content-Type": media, **token}).status_code == status
