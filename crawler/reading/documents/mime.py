"""Reader for saved email and for MHT, which many systems export as .doc or .xls."""

import email
import email.policy
import re
from collections.abc import Iterator

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.documents.charsets import report_misdecoded
from campuscrawl.reading.documents.events import Event, FieldEvent, MemberFile, add_location, handle_errors

#: Auxiliary parts that Word adds to a page saved as MHT.
_WORD_DATA = ("application/x-mso", "application/vnd.ms-officetheme")
_MBOX_SEPARATOR = re.compile(rb"^From \S+ .*\n(?=[\w-]+:)", re.M)


def read(body: bytes) -> Iterator[Event]:
    yield FieldEvent("format", "mht")
    body = body.removeprefix(b"\xef\xbb\xbf")
    if _MBOX_SEPARATOR.match(body) and len(messages := _MBOX_SEPARATOR.split(body)[1:]) > 1:
        for number, content in enumerate(messages, 1):
            yield from add_location(f"message {number}", handle_errors(_read_message(content)))
    else:
        yield from _read_message(body)


def _read_message(body: bytes) -> Iterator[Event]:
    message = email.message_from_bytes(body, policy=email.policy.default)
    yield FieldEvent("title", str(message.get("Subject", "")))
    for section in message.walk():
        content = section.get_payload(decode=True)
        if not isinstance(content, bytes) or section.get_content_type() in _WORD_DATA:
            continue
        yield MemberFile(section.get_filename() or "", content, str(section.get("Content-Type", "")))
    headers = "\n".join(f"{name}: {value}" for section in message.walk() for name, value in section.items())
    yield Part(headers, "headers", visible=False)
    yield from report_misdecoded(headers, "headers")
    if message.get_content_maintype() == "multipart" and message.defects:
        yield UnreadPart("corrupt")
