"""Checks on the bytes of a saved report. They precede HDF5, which can hang on a damaged file."""

import hashlib
import re
import struct

# HDF5 ignores bytes after the end-of-file address in its superblock, so other readers still work.
_TRAILER_PREFIX = b"\nclusterable sha256 "
_TRAILER_SIZE = len(_TRAILER_PREFIX) + 64
_HEAP_SIGNATURE = re.compile(rb"GCOL\x01\x00\x00\x00(.{8})", re.DOTALL)
_HEAP_OBJECT_HEADER = struct.Struct("<H6xQ")  # index and size; as long as the heap's own header


def build_trailer(content: bytes | memoryview) -> bytes:
    """Return the checksum line that follows `content` in a file."""
    return _TRAILER_PREFIX + hashlib.sha256(content).hexdigest().encode()


def has_trailer(content: bytes) -> bool:
    """Whether `content` ends with a checksum line, valid or not."""
    return content[-_TRAILER_SIZE:].startswith(_TRAILER_PREFIX)


def verify_content(content: bytes) -> None:
    """Raise ValueError if the checksum differs or, without one, if a global heap is malformed."""
    if not has_trailer(content):
        _verify_global_heaps(content)
    elif not content.endswith(build_trailer(memoryview(content)[:-_TRAILER_SIZE])):
        raise ValueError("the file is damaged; its SHA-256 checksum does not match")


def _verify_global_heaps(content: bytes) -> None:
    """Check that the objects tile each heap; HDF5 loops forever on a free block of size 0."""
    header_size = _HEAP_OBJECT_HEADER.size
    for heap in _HEAP_SIGNATURE.finditer(content):
        offset, end = heap.end(), heap.start() + int.from_bytes(heap[1], "little")
        while offset + header_size <= min(end, len(content)):
            index, size = _HEAP_OBJECT_HEADER.unpack_from(content, offset)
            # Index 0 is free space, whose size includes its header. Data is padded to 8 bytes.
            stride = header_size + (size + 7) // 8 * 8 if index else size
            if not header_size <= stride <= end - offset:
                raise ValueError(f"the file is damaged; its HDF5 heap is invalid at byte {offset}")
            offset += stride
