"""The compiled engine. It is used whole or not at all, so importing it imports every module."""

import os

from .columns import shredder
from .frames import calls, checksum, gather, pages, planes, records, whole_files
from .text import json_reading
from .values import decode, digests, dlpack, encode, peeking, plain, setter, vetting

if os.name == "posix":
    from .channels import messages

__all__ = [
    "calls",
    "checksum",
    "decode",
    "digests",
    "dlpack",
    "encode",
    "gather",
    "json_reading",
    "messages",
    "pages",
    "peeking",
    "plain",
    "planes",
    "records",
    "setter",
    "shredder",
    "vetting",
    "whole_files",
]
