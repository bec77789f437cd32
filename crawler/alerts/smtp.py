"""Delivery of digests by SMTP."""

import contextlib
import io
import ipaddress
import smtplib
import socket
import ssl
from collections.abc import Iterator
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr

from campuscrawl.alerts.channel import (
    TIMEOUT_SECONDS,
    ChannelUnavailableError,
    ContentRejectionError,
    DeliveryError,
    PermanentRejectionError,
)
from campuscrawl.alerts.digest import OwnerDigest
from campuscrawl.config import Config
from campuscrawl.csv_export import write_csv
from campuscrawl.errors import CampusError

_SIZE_EXCEEDED = 552


class SmtpChannel:
    """Send digests through the server at `MAIL_HOST`."""

    name = "mail"

    def __init__(self, config: Config) -> None:
        self._config = config

    def send_digest(self, digest: OwnerDigest) -> None:
        with self.open_session() as server:
            sender = self._config["MAIL_FROM"]
            try:
                server.send_message(
                    _compose_message(digest, sender), parseaddr(sender)[1], list(digest.addresses)
                )
            except OSError as error:
                raise _classify_error(error)(_describe_error(error)) from None

    @contextlib.contextmanager
    def open_session(self) -> Iterator[smtplib.SMTP]:
        """Connect, negotiate TLS and log in, or raise `ChannelUnavailableError`."""
        config, sender = self._config, self._config["MAIL_FROM"]
        if "@" not in parseaddr(sender)[1] or not sender.isprintable():
            raise ChannelUnavailableError(f"MAIL_FROM is not a mail address: {sender!r}")
        with contextlib.ExitStack() as cleanup:
            try:
                server = self._open_connection(cleanup)
            except (OSError, ValueError) as error:
                address = f"{config['MAIL_HOST']}:{config['MAIL_PORT']}"
                raise ChannelUnavailableError(f"{address}: {_describe_error(error)}") from None
            yield server
            # A message is delivered once DATA is accepted, whatever the reply to QUIT is.
            with contextlib.suppress(OSError):
                server.quit()

    def _open_connection(self, cleanup: contextlib.ExitStack) -> smtplib.SMTP:
        config = self._config
        context = _create_tls_context(config["CAMPUS_MAIL_CA_CERTS"])
        address = config["MAIL_HOST"], config["MAIL_PORT"]
        if config["MAIL_SSL"]:
            server: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=TIMEOUT_SECONDS, context=context)
        else:
            server = smtplib.SMTP(*address, timeout=TIMEOUT_SECONDS)
        cleanup.callback(server.close)
        server.ehlo_or_helo_if_needed()
        if not config["MAIL_SSL"]:
            self._start_tls(server, context)
        if config["MAIL_USER"]:
            if not (config["MAIL_USER"] + config["MAIL_PASS"]).isascii():
                raise ValueError("MAIL_USER and MAIL_PASS may hold only ASCII characters")
            server.login(config["MAIL_USER"], config["MAIL_PASS"])
        return server

    def _start_tls(self, server: smtplib.SMTP, context: ssl.SSLContext) -> None:
        config = self._config
        assert server.sock
        if config["MAIL_TLS"] or config["MAIL_USER"]:
            required_by = "a login or MAIL_TLS"
        elif not (config["CAMPUS_MAIL_INSECURE"] or _is_loopback_peer(server.sock)):
            required_by = "a server that is not on loopback, unless CAMPUS_MAIL_INSECURE is True"
        else:
            required_by = ""
        if not server.has_extn("starttls"):
            if required_by:
                raise ValueError(f"the server offers no TLS, which is required for {required_by}")
            return
        if not required_by and not config["CAMPUS_MAIL_CA_CERTS"]:
            # Clear text is permitted here, so TLS with an unverified certificate is too.
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        try:
            server.starttls(context=context)
        except ssl.SSLCertVerificationError as error:
            raise ValueError(
                f"certificate verify failed ({error.verify_message}); a certificate that the system "
                f"or CAMPUS_MAIL_CA_CERTS trusts is required for {required_by or 'this server'}"
            ) from None


def check_mail_server(config: Config) -> None:
    """Raise `CampusError` unless the connection, TLS and login succeed. Nothing is sent."""
    try:
        with SmtpChannel(config).open_session():
            pass
    except ChannelUnavailableError as error:
        raise CampusError(f"The mail server cannot be used: {error}.") from None


def _is_loopback_peer(connection: socket.socket) -> bool:
    """Return whether the peer of `connection` is on loopback. A second DNS lookup could differ."""
    return ipaddress.ip_address(connection.getpeername()[0].removeprefix("::ffff:")).is_loopback


def _create_tls_context(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise ValueError(f"CAMPUS_MAIL_CA_CERTS cannot be read ({error})") from None


def _compose_message(digest: OwnerDigest, sender: str) -> EmailMessage:
    # Old relays do not pass 8-bit text.
    message = EmailMessage(SMTP.clone(cte_type="7bit", refold_source="none"))
    message["From"] = sender
    message["To"] = ", ".join(digest.addresses)
    message["Date"] = formatdate(localtime=True)
    # EmailMessage's own folding drops spaces between CJK words, and encodes a long Message-ID.
    message.set_raw("Subject", Header(digest.subject, header_name="Subject").encode())
    message.set_raw("Message-ID", digest.message_id)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(digest.text, cte="quoted-printable")
    for name, fields, records in digest.iter_attachments():
        table = io.StringIO()
        write_csv(table, fields, records)
        content = table.getvalue().encode()
        message.add_attachment(content, "text", "csv", filename=f"{name}.csv", params={"charset": "utf-8"})
    return message


def _get_reply(error: Exception) -> tuple[int, bytes | str] | None:
    """Return the code and text of the SMTP reply that caused `error`, if one did."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return next(iter(error.recipients.values()))
    return (error.smtp_code, error.smtp_error) if isinstance(error, smtplib.SMTPResponseException) else None


def _classify_error(error: OSError) -> type[DeliveryError]:
    if isinstance(error, smtplib.SMTPNotSupportedError):  # a non-ASCII address without SMTPUTF8
        return PermanentRejectionError
    code, _ = _get_reply(error) or (0, "")
    if code < 500:
        return DeliveryError
    # MAIL FROM declares the message's size.
    is_oversized = isinstance(error, smtplib.SMTPSenderRefused) and code == _SIZE_EXCEEDED
    if is_oversized or isinstance(error, smtplib.SMTPDataError):
        return ContentRejectionError
    return PermanentRejectionError


def _describe_error(error: Exception) -> str:
    if reply := _get_reply(error):
        code, text = reply
        return (
            f"the server answered {code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
        )
    return str(error) or type(error).__name__
