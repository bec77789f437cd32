"""A real SMTP server on loopback that records the messages it receives."""

import email
import email.policy
import quopri
import socket

from aiosmtpd.controller import Controller

from tests.support.servers import find_free_port


class MailServer:
    """Record each accepted message. `options` are passed to aiosmtpd's `Controller`."""

    def __init__(self, host="127.0.0.1", **options):
        self.envelopes = []
        self.encrypted = []
        #: The addresses to refuse, and whether to record a message but reply with an error.
        self.refused = set()
        self.faulty = False
        #: Maps MAIL, RCPT or DATA to an error reply; and text for which DATA is answered with `filter_reply`.
        self.error_replies = {}
        self.filtered_text, self.filter_reply = None, "554 Message rejected as spam"
        self.transaction_count = 0
        self.settings = {"MAIL_HOST": host, "MAIL_PORT": find_free_port()}
        self._controller = Controller(
            self,
            host,
            self.settings["MAIL_PORT"],
            ready_timeout=60,
            server_hostname=socket.gethostname(),
            **options,
        )

    @property
    def messages(self):
        return [email.message_from_bytes(e.content, policy=email.policy.default) for e in self.envelopes]

    @property
    def texts(self):
        return [message.get_body().get_content() for message in self.messages]

    @property
    def recipients(self):
        return [address for envelope in self.envelopes for address in envelope.rcpt_tos]

    async def handle_MAIL(self, server, session, envelope, address, options):
        self.transaction_count += 1
        if "MAIL" in self.error_replies:
            return self.error_replies["MAIL"]
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if "RCPT" in self.error_replies:
            return self.error_replies["RCPT"]
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if "DATA" in self.error_replies:
            return self.error_replies["DATA"]
        if self.filtered_text and self.filtered_text.encode() in quopri.decodestring(envelope.content):
            return self.filter_reply
        self.envelopes.append(envelope)
        self.encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        return "451 Try later" if self.faulty else "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
