"""Protobuf schemas as a Schema Registry hands them out, and the messages framed for them."""

import base64
import binascii
import contextlib
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from driftmill import limits
from driftmill.records.protobuf import ProtobufType, build_pool, read_varint
from driftmill.records.rejects import Refused

_ROOT = "registered-schema.proto"
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
_MOST_FILES = 200
_COMPILE_SECONDS = 60


class RegisteredProtobuf:
    def __init__(self, schema: Any, fetch: Callable[[Any], Any]) -> None:
        """`fetch` gives the schema that a reference names."""
        # A registry does not hold the standard imports. This module declares them all.
        with contextlib.suppress(ImportError):
            importlib.import_module("confluent_kafka.schema_registry.protobuf")
        self._fetch = fetch
        self._files: dict[str, FileDescriptorProto] = {}
        self._begun: set[str] = set()
        try:
            self._add(_ROOT, schema)
            self._pool = build_pool(self._files.values())
        except (DecodeError, TypeError) as error:
            raise Refused("bad-schema", f"its Protobuf schema cannot be read: {error}") from None

    def to_json(self, payload: bytes) -> bytes:
        """The payload starts with the path to its type in the schema: a count and indexes, in zigzag form."""
        count, start = read_varint(payload)
        root = self._files[_ROOT]
        types, names = root.message_type, [root.package] if root.package else []
        if count % 2 or count > 2 * limits.NESTING:
            raise Refused("bad-schema", "it does not say which of its schema's types it is")
        for _ in range(count // 2 or 1):
            index, start = read_varint(payload, start) if count else (0, start)
            if index % 2 or index // 2 >= len(types):
                raise Refused("bad-schema", "it names a type that its schema does not have")
            names.append(types[index // 2].name)
            types = types[index // 2].nested_type
        return ProtobufType(self._pool.FindMessageTypeByName(".".join(names))).to_json(payload[start:])

    def _add(self, name: str, schema: Any) -> None:
        self._begun.add(name)
        if len(self._begun) > _MOST_FILES:
            raise Refused("bad-schema", f"its schema refers to more than {_MOST_FILES} others")
        for reference in schema.references or ():
            if reference.name not in self._begun and reference.name not in self._files:
                self._add(reference.name, self._fetch(reference))
        try:
            file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str, validate=True))
        except (binascii.Error, ValueError):
            # Some registries give the source text, whatever is asked for.
            self._add_standard(_IMPORT.findall(schema.schema_str))
            file = self._compile(schema.schema_str)
        self._add_standard(list(file.dependency))
        file.name = name
        self._files[name] = file

    def _add_standard(self, names: list[str]) -> None:
        for name in names:
            if name not in self._files:
                with contextlib.suppress(KeyError):
                    file = FileDescriptorProto.FromString(
                        descriptor_pool.Default().FindFileByName(name).serialized_pb
                    )
                    self._add_standard(list(file.dependency))
                    self._files[name] = file

    def _compile(self, source: str) -> FileDescriptorProto:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _ROOT).write_text(source, "utf-8", "replace")
            Path(folder, "in").write_bytes(FileDescriptorSet(file=self._files.values()).SerializeToString())
            command = [
                sys.executable,
                "-m",
                "grpc_tools.protoc",
                "-I.",
                "--descriptor_set_in=in",
                "-oout",
                _ROOT,
            ]
            try:
                run = subprocess.run(command, cwd=folder, capture_output=True, timeout=_COMPILE_SECONDS)
            except subprocess.TimeoutExpired:
                raise Refused("bad-schema", "its Protobuf schema takes too long to compile") from None
            if run.returncode:
                problem = run.stderr.decode(errors="replace").strip()
                raise Refused("bad-schema", f"its Protobuf schema does not compile: {problem}")
            return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[-1]
