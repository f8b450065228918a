"""A reader written from docs/tape-format.md alone, which must agree with `load` on each sample."""

import base64
import hashlib
import json
import re
import zlib
from pathlib import Path

import pytest
import zstandard
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from otel_replay import load
from tests.tapes.samples import KEY, STORED, tape_file

PAGE = (Path(__file__).parents[1] / "docs" / "tape-format.md").read_text(encoding="utf-8")

# The reader. It uses nothing from otel_replay.


def attributes_in(path):
    for resource in json.loads(path.read_text())["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            for span in scope["spans"]:
                yield {each["key"]: each["value"].get("stringValue") for each in span["attributes"]}


def stream_of(path):
    parts, count = {}, 0
    for span in attributes_in(path):
        if manifest := span.get("otel_replay.manifest"):
            count = int(manifest.split(":")[2])
        if "otel_replay.part" in span:
            label, _, checksum = span["otel_replay.part"].rpartition(":")
            version, run, number, length = label.split(":")
            pieces = sum(key.startswith("otel_replay.data.") for key in span)
            text = "".join(span[f"otel_replay.data.{index}"] for index in range(pieces))
            assert (version, int(length)) == (path.parent.name[1:], len(text))
            assert checksum == f"{zlib.crc32((label + text).encode()):08x}"
            parts[int(number)] = base64.b64decode(text, validate=True)
    return run, b"".join(parts[number] for number in range(max(count, max(parts) + 1)))


def cipher_for(slots, run):
    spelled = re.search("OTEL-REPLAY-PRIVATE-(.{58})", KEY.read_text())[1]
    raw = base64.b32decode(spelled + "======", casefold=True)
    assert raw[32:] == hashlib.sha256(raw[:32]).digest()[:4]
    private = X25519PrivateKey.from_private_bytes(raw[:32])
    key_id = hashlib.sha256(private.public_key().public_bytes_raw()).digest()[:4]
    [slot] = [slots[at : at + 84] for at in range(0, len(slots), 84) if slots[at:][:4] == key_id]
    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
    return AESGCM(suite.decrypt(slot[4:], private, info=f"otel-replay 1 {run}".encode()))


def packed_frames(rest):
    while length := re.match(rb"[\x80-\xff]{0,4}[\x00-\x7f]", rest):
        size = sum((byte & 127) << 7 * place for place, byte in enumerate(length[0]))
        rest = rest[length.end() :]
        if size > len(rest):
            return
        yield rest[:size]
        rest = rest[size:]


def frames_of(path):
    run, stream = stream_of(path)
    start = 1 + 84 * stream[0]
    cipher = cipher_for(stream[1:start], run) if stream[0] else None
    history, reader = b"", None
    for number, packed in enumerate(packed_frames(stream[start:]), 1):
        if cipher:
            packed = cipher.decrypt(number.to_bytes(12, "big"), packed, None)
        if reader is None or reader.eof:
            earlier = zstandard.ZstdCompressionDict(
                history[-65536:], zstandard.DICT_TYPE_RAWCONTENT
            )
            reader = zstandard.ZstdDecompressor(earlier).decompressobj()
            packed = b"\x28\xb5\x2f\xfd" + packed
        frame = reader.decompress(packed)
        history += frame
        text, _, blobs = frame.partition(b"\n")
        yield json.loads(text.decode(errors="surrogatepass")), bytearray(blobs)


def take(blobs, size):
    taken = bytes(blobs[:size])
    del blobs[:size]
    return taken


def pairs(flat):
    return tuple(zip(flat[::2], flat[1::2], strict=True))


def renamed(extra):
    return {"cancelling" if key == "pressed" else key: value for key, value in extra.items()}


def turn(key, mark):
    after, how, more = mark if isinstance(mark, list) else (mark, "woken", None)
    return (key, after, how, more, 0) if how == "woken" else (key, after, how, None, more)


class Reader:
    def __init__(self, path):
        self.header = self.outcome = None
        self.sources, self.changed = {}, {}
        self.events, self.calls, self.sites, self.reads, self.turns = [], [], [], [], []
        self.leaks, self.notes, self.yields, self.resumes = [], [], [], {}
        self.local, self.hashes = [], {}
        for records, blobs in frames_of(path):
            for record in records:
                self.record(record, blobs)
            assert not blobs

    def event(self, kind, name, who, **more):
        parent = None if who[1] is None else self.calls[who[1]]["step"]
        place = {"step": len(self.events) + 1, "flow": who[0], "parent": parent}
        self.events.append({"kind": kind, "name": name, **place, **more})
        return self.events[-1]

    def key(self, key):
        return key if not 0 <= key < 2**48 else self.calls[key]["step"]

    def record(self, record, blobs):
        match record:
            case ["run", header]:
                self.header = header
            case ["yield", value]:
                self.yields.append(value)
            case ["resume", how, value]:
                self.resumes[len(self.yields)] = how, value
            case ["leak", what, place]:
                self.leaks.append((what, place))
            case ["note", text, *_]:
                self.notes.append(text)
            case ["outcome", how, value, ms]:
                self.outcome = how, value, ms
            case ["call", kind, name, who, call_id, request, ms]:
                request = request and (request[0], request[1], pairs(request[2]))
                more = {"call_id": call_id, "request": request, "start_ms": ms, "end_ms": None}
                self.calls.append(self.event(kind, name, who, steps=[], **more))
            case ["body", call, [base, fresh, *rest], whole]:
                body = take(blobs, fresh)
                for source, length, fresh in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
                    body += self.calls[base]["body"][source : source + length] + take(blobs, fresh)
                self.calls[call].update(body=body, whole=whole, size=len(body))
            case ["digest", call, sha256, size]:
                self.calls[call].update(digest=sha256, size=size)
            case ["head", call, status, headers, reason, version]:
                head = status, pairs(headers), reason, version
                self.calls[call]["steps"].append(("head", head, {}))
            case ["chunks", call, sizes]:
                self.calls[call]["steps"] += [("chunk", take(blobs, size), {}) for size in sizes]
            case ["value" | "later" | "end" | "error" | "cancelled" as step, call, value, *extra]:
                self.calls[call]["steps"].append((step, value, renamed(*extra or [{}])))
            case ["implicit", call, prints]:
                self.calls[call]["implicit"] = prints
            case ["touched", call, paths]:
                self.calls[call]["touched"] = tuple(paths)
            case ["look", call, count]:
                self.calls[call]["look"] = count
            case ["optional" | "thinned" as mark, call]:
                self.calls[call][mark] = True
            case ["source", name, mark]:
                self.sources.setdefault(name, set()).add(mark)
            case ["changed", changed]:
                self.changed = changed
            case ["close", call, ms]:
                self.calls[call]["end_ms"] = ms
            case ["site", *site]:
                self.sites.append(site)
            case ["reads", who, *flat]:
                for site, read in pairs(flat):
                    kind, name, _, role, _ = self.sites[site]
                    self.reads.append((*self.sites[site], who[0], read))
                    if role == "app" and kind != "timer":
                        self.event(kind, name, who, steps=[("value", read, {})])
            case ["order", *flat]:
                for key, mark, times in zip(flat[::3], flat[1::3], flat[2::3], strict=True):
                    self.turns += [turn(self.key(key), mark)] * times
            case ["hashes", *flat]:
                self.hashes.update(pairs(flat))
            case ["loaded", versions, files]:
                self.header["environment"] |= versions
                self.header["files"] += files
            case ["raised", list()] | ["fact", str(), _]:
                pass
            case ["local", package]:
                self.local.append(package)
            case ["fault", _]:
                pass
            case ["turns", *flat]:
                for key, times in pairs(flat):
                    self.turns += [turn(self.key(key), None)] * times
            case ["turn", key, after, stolen, timeout]:
                how = "stolen" if stolen else "woken"
                self.turns.append((self.key(key), after, how, timeout, 0))
            case _:
                raise ValueError(f"an unknown record: {record}")


def id_of(flow, what, count=1):
    digest = hashlib.blake2b(f"{flow}/{what}/{count}".encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big") + 2**48


# The comparison.


def field_of(event, name):
    if name in ("whole", "size", "digest"):
        return getattr(event.body, name)
    return {"body": event.body.read(), "steps": list(event.steps)}.get(name, getattr(event, name))


@pytest.mark.parametrize(("name", "version"), STORED)
def test_the_reader_agrees_with_load(name, version):
    ours, tape = Reader(tape_file(name, version)), load(tape_file(name, version), key=KEY)
    assert (ours.hashes, ours.sources, ours.changed) == (tape.hashes, tape.sources, tape.changed)
    for own, event in zip(ours.events, tape.events, strict=True):
        assert own == {field: field_of(event, field) for field in own}
    assert ours.reads == [(*read[:5], read.flow, read.value) for read in tape.reads]
    assert (ours.header, ours.outcome, ours.resumes) == (tape.header, tape.outcome, tape.resumes)
    for field in ("turns", "leaks", "notes", "yields", "local"):
        assert getattr(ours, field) == list(getattr(tape, field))


def records():
    frames = (frame for each in STORED for frame in frames_of(tape_file(*each)))
    return [record for found, _ in frames for record in found]


def test_the_samples_hold_every_record_on_the_page():
    documented = set(re.findall(r'^\| `\["(\w+)"', PAGE, re.MULTILINE))
    assert {record[0] for record in records()} == documented


def test_the_samples_hold_shared_bodies_and_every_extra():
    assert any(record[0] == "body" and len(record[2]) > 2 for record in records())
    steps = [record for record in records() if record[0] in ("value", "cancelled")]
    assert {key for step in steps for extra in step[3:] for key in extra} == {
        "sent",
        "cancelling",
        "pressed",
        "after",
        "lent",
    }


def test_the_page_names_every_header_key_and_label():
    for each in STORED:
        labels = [key for span in attributes_in(tape_file(*each)) for key in span]
        own = [found[1] for key in labels if (found := re.fullmatch(r"otel_replay\.(\w+)", key))]
        for key in [*Reader(tape_file(*each)).header, *own]:
            assert re.search(rf"`(otel_replay\.)?{key}`", PAGE), key


@pytest.mark.parametrize("version", [1, 2])
def test_ids_are_made_as_the_page_says(version):
    race, threads = Reader(tape_file("race", version)), Reader(tape_file("threads", version))
    askers = [call["flow"] for call in race.calls if call["name"] == "quote"]
    assert askers == [id_of(0, "task  ask", count) for count in (1, 2, 3)]
    keys = {turn[0] for turn in threads.turns}
    assert {id_of(0, "job  work", 3), id_of(0, "join sample_agents:threads ")} <= keys


def test_digests_are_made_as_the_page_says():
    text = "The same line, again and again. " * 2000
    canonical = [
        json.dumps({"text": text}, sort_keys=True, separators=(",", ":")),
        json.dumps({"text": text, "é": 1.5}, sort_keys=True),
    ]
    digests = [call["digest"] for call in Reader(tape_file("digests")).calls]
    assert digests == [hashlib.sha256(each.encode()).hexdigest() for each in canonical]
