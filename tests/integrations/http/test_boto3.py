"""boto3: Bedrock's calls and event streams, S3 and DynamoDB, with no credentials at replay."""

import base64
import json
import struct
from datetime import UTC, datetime, timedelta
from zlib import crc32

import pytest

from tests.integrations.proof import Proof
from tests.support.servers import API_KEY, Reply, Server, fresh

SECRET = "".join(["wJal", "Xk29" * 9])
AGENT = """
import io, json, os
import boto3
from botocore.httpchecksum import AwsChunkedWrapper
from cases import CASES, case, failure

def client(service):
    return boto3.Session().client(service, "us-east-1", endpoint_url=os.environ["SERVER"])

bedrock, s3, dynamodb = map(client, ["bedrock-runtime", "s3", "dynamodb"])

def asking(text, model="m"):
    return {"modelId": model, "messages": [{"role": "user", "content": [{"text": text}]}]}

def converse(text, using=bedrock, model="m"):
    return using.converse(**asking(text, model))["output"]["message"]["content"][0]["text"]

@case
def basic():
    return converse(converse("Hello") + " in Oslo")

@case
def streamed():
    events = bedrock.converse_stream(**asking("Hello"))["stream"]
    return [event["contentBlockDelta"]["delta"]["text"] for event in events]

@case
def invoked():
    body = bedrock.invoke_model(modelId="m", body=b"{}")["body"]
    body.set_socket_timeout(30)
    whole = json.load(body)["text"]
    events = bedrock.invoke_model_with_response_stream(modelId="m", body=b"{}")["body"]
    return [whole, *(json.loads(event["chunk"]["bytes"])["text"] for event in events)]

@case
def made_in_the_run():
    return converse("Hello", client("bedrock-runtime"))

@case
def throttled():
    return [converse("Hello", model="busy"), failure(lambda: converse("Hello", model="none"))]

@case
def stored():
    found = s3.get_object(Bucket="bucket", Key="in")["Body"].read()
    s3.put_object(Bucket="bucket", Key="out", Body=io.BytesIO(found))
    item = dynamodb.get_item(TableName="table", Key={"id": {"S": "1"}})["Item"]
    return [json.loads(found)["text"], item["text"]["S"]]

@case
def framed():
    # Over TLS, S3 frames an upload like this.
    def frame(request, **_):
        request.body = AwsChunkedWrapper(io.BytesIO(b"abcdefgh"), chunk_size=3)
        del request.headers["Content-Length"]
        request.headers.update({"Content-Encoding": "aws-chunked", "Transfer-Encoding": "chunked"})
    own = client("s3")
    own.meta.events.register("before-send", frame)
    return own.put_object(Bucket="bucket", Key="framed", Body=b"")["ETag"]
"""


def frame(kind, payload):
    fields = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + b"\7" + struct.pack(">H", len(text)) + text.encode()
        for name, text in fields.items()
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + body
    return message + struct.pack(">I", crc32(message))


def events(kind, payloads):
    frames = (frame(kind, payload) for payload in payloads)
    return Reply(frames, 200, {"Content-Type": "application/vnd.amazon.eventstream"})


def add_routes(server):
    def converse(request):
        return {"output": {"message": {"role": "assistant", "content": [{"text": fresh()}]}}}

    def error(status, name):
        return Reply({"message": fresh()}, status, {"x-amzn-ErrorType": name})

    def with_secret():
        return json.dumps({"api_key": API_KEY, "text": fresh()}).encode()

    def get_object(request):
        body = with_secret()
        checksum = base64.b64encode(struct.pack(">I", crc32(body))).decode()
        return Reply(body, 200, {"x-amz-checksum-crc32": checksum})

    def get_item(request):
        body = json.dumps({"Item": {"text": {"S": fresh()}, "note": {"S": API_KEY}}}).encode()
        return Reply(body, 200, {"x-amz-crc32": str(crc32(body))})

    # They are so near their end that each request fetches new ones.
    def credentials(request):
        expiry = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        keys = {"AccessKeyId": "role", "SecretAccessKey": SECRET, "Token": f"{SECRET}{fresh()}"}
        return {**keys, "Expiration": expiry}

    busy = iter([error(429, "ThrottlingException")])
    server.routes |= {
        "/credentials": credentials,
        "/model/m/converse": converse,
        "/model/busy/converse": lambda request: next(busy, None) or converse(request),
        "/model/none/converse": lambda request: error(404, "ResourceNotFoundException"),
        "/model/m/converse-stream": lambda request: events(
            "contentBlockDelta", [{"delta": {"text": fresh()}} for _ in range(3)]
        ),
        "/model/m/invoke": lambda request: with_secret(),
        "/model/m/invoke-with-response-stream": lambda request: events(
            "chunk", [{"bytes": base64.b64encode(with_secret()).decode()} for _ in range(2)]
        ),
        "/bucket/in": get_object,
        "/bucket/out": lambda request: "",
        "/bucket/framed": lambda request: Reply("", 200, {"ETag": request.body.hex()}),
        "/": get_item,
    }


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boto3")
    proof = Proof(folder).write(AGENT)
    with Server() as server:
        add_routes(server)
        proof.env |= {
            "SERVER": server.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "HOME": str(folder),
        }
        proof.record_cases(env={"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{server.url}/credentials"})
    proof.requests = server.requests
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


def test_signed_requests_match_without_credentials(proof):
    assert proof.reproduced("basic")
    assert [(event.kind, event.name) for event in proof.calls("basic")] == [("model", "m")] * 2


def test_the_command_looks_up_no_credentials_while_it_imports(proof):
    with Server() as laptop:
        source = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": laptop.url}
        assert proof.command("basic", env=source).reproduced == proof.recorded("basic")
    assert laptop.requests == []


def test_credentials_are_fetched_and_used_but_stay_off_the_tape(proof):
    signed = [request for request in proof.requests if request.path != "/credentials"]
    assert len(proof.requests) > len(signed) * 1.5
    assert all(request.headers["X-Amz-Security-Token"].startswith(SECRET) for request in signed)
    events = [event for case in proof.runs for event in proof.calls(case)]
    assert SECRET not in repr([(event.input, event.output) for event in events])


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step
    assert "Bergen" in str(divergence["differences"])


@pytest.mark.parametrize("case", ["streamed", "invoked"])
def test_event_streams(proof, case):
    assert len(set(proof.reproduced(case))) == 3


def test_a_client_made_in_the_run(proof):
    assert proof.reproduced("made_in_the_run")


def test_retries_and_errors(proof):
    assert proof.reproduced("throttled")[1].startswith("ResourceNotFoundException")
    assert len(proof.calls("throttled")) == 3


def test_checksums_made_stale_by_redaction(proof):
    assert all(proof.reproduced("stored"))


def test_a_framed_upload_is_sent_in_frames_and_stored_without(proof):
    sent = bytes.fromhex(proof.reproduced("framed"))
    assert sent == b"3\r\nabc\r\n3\r\ndef\r\n2\r\ngh\r\n0\r\n\r\n"
    assert proof.calls("framed")[0].input["body"] == "abcdefgh"
