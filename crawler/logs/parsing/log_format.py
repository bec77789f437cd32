"""Parse custom log formats: Apache's LogFormat, Tomcat's pattern and nginx's log_format."""

import re
import shlex
from datetime import datetime

from campuscrawl.errors import CampusError
from campuscrawl.logs.parsing.fields import NotARequestError, RawFields, convert_record, resolve_field_names

_PLACEHOLDER = re.compile(r"%[<>]?!?[\d,]*(?:\{([^}]*)\})?[<>]?(\^t[io]|[A-Za-z])|\$\{?(\w+)\}?")
# Apache's format letters, mapped to nginx's variable names.
_APACHE_FIELDS = {
    "a": "client_ip", "h": "remote_addr", "r": "request", "m": "method", "U": "uri", "q": "query_string",
    "s": "status", "b": "body_bytes_sent", "B": "body_bytes_sent", "O": "bytes_sent", "v": "server_name",
    "V": "host", "u": "remote_user",
}  # fmt: skip
_CHAIN = r'[^\s,"|;]++(?:, ?[^\s,"|;]++)*+'
_FIELD_REGEXES = {
    "apache_time": r"\[[^\]]*+\]",
    "time_local": r"\S++ [+-]\d{4}",
    "time_iso8601": r"[\d-]{10}T[\d:.]++(?:Z|[+-][\d:]++)",
    "http_x_forwarded_for": _CHAIN,
    "upstream_addr": _CHAIN,
    "upstream_status": _CHAIN,
    "upstream_response_time": _CHAIN,
    "request": r"\S++ \S++ HTTP/[\d.]++|-",
}
_FIELDS_WITH_SPACES = ("http_user_agent", "remote_user")
_TIME_CODES = {"%T": "%H:%M:%S", "%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%R": "%H:%M", "%e": "%d", "%h": "%b"}


class LogFormat:
    """A line parser compiled from the format string `text`. Call it with a line to get its fields."""

    def __init__(self, text: str) -> None:
        text = _extract_format_string(text)
        self._names: list[str] = []
        self._time_formats: dict[str, str] = {}
        placeholders = list(_PLACEHOLDER.finditer(text))
        starts = [placeholder.start() for placeholder in placeholders] + [len(text)]
        pattern = _escape_literal(text[: starts[0]])
        for placeholder, end in zip(placeholders, starts[1:], strict=True):
            name, literal = self._register_field(*placeholder.groups("")), text[placeholder.end() : end]
            self._names.append(name)
            regex = self._build_field_regex(name, literal[:1], is_last=end == len(text))
            pattern += f"({regex}){_escape_literal(literal)}"
        self._pattern = re.compile(pattern.encode(), re.S)
        present_fields = {*resolve_field_names(tuple(self._names))}
        if self._time_formats or "apache_time" in self._names:
            present_fields.add("time")
        for required_fields in ({"time"}, {"request", "target"}, {"status"}):
            if not required_fields & present_fields:
                raise CampusError(f"--format has no field for the {min(required_fields)}, got {text!r}.")

    def __call__(self, line: bytes) -> RawFields:
        if not (match := self._pattern.fullmatch(line) or self._pattern.match(line)):
            raise NotARequestError("does not match the given format")
        record = dict(zip(self._names, match.groups(), strict=True))
        if "apache_time" in record:
            record["time_local"] = record["apache_time"][1:-1]
        elif self._time_formats:
            try:
                text = b" ".join(record[name] for name in self._time_formats).decode()
                parsed_time = datetime.strptime(text, " ".join(self._time_formats.values()))
            except (ValueError, re.error):
                raise NotARequestError("an impossible date") from None
            record["time_iso8601"] = parsed_time.isoformat().encode()
        return convert_record(record)

    def _register_field(self, argument: str, letter: str, variable: str) -> str:
        """Return the field name for a placeholder, and record its time format if it has one."""
        if letter == "i":
            return "http_" + argument.lower().replace("-", "_")
        if letter != "t":
            return variable or _APACHE_FIELDS.get(letter, "unused")
        argument = re.sub("^(begin|end):?", "", argument)
        if "%" in argument and argument != "%s":
            name = f"time piece {len(self._names)}"
            self._time_formats[name] = re.sub("%.", lambda code: _TIME_CODES.get(code[0], code[0]), argument)
            return name
        if argument.endswith("_frac"):
            return "unused"
        return "timestamp" if argument else "apache_time"

    def _build_field_regex(self, name: str, delimiter: str, is_last: bool) -> str:
        """Return the regex of field `name`, which ends at `delimiter` unless it can contain that."""
        if delimiter == '"':
            return r'(?:[^"\\]++|\\.)*+'
        if name in self._time_formats:
            parts = re.split("(%.)", self._time_formats[name])
            regexes = {"%z": r"[+-][\d:]{4,5}", "%Y": r"\d{4}"} | {f"%{c}": r" ?\d\d?" for c in "mdHMSy"}
            return "".join(
                regexes.get(part, r"\w++") if part[:1] == "%" else re.escape(part) for part in parts
            )
        if name in _FIELD_REGEXES:
            return _FIELD_REGEXES[name]
        if name in _FIELDS_WITH_SPACES and delimiter in ("", " "):
            return ".*?" if delimiter else ".*"
        if not delimiter:
            return r"\S*+" if is_last else r'[^?\s"]*+'
        if delimiter == " ":
            return r"\S*+"
        return f"[^{re.escape(delimiter)}]*+"


def _extract_format_string(text: str) -> str:
    """Return the format string in `text`, which is either that string or a whole configuration directive."""
    text = text.strip()
    if re.match(r"(LogFormat|log_format)\s", text, re.I):
        try:
            words = shlex.split(text.removesuffix(";"))
        except ValueError as error:
            raise CampusError(f"Cannot parse --format {text!r}: {error}.") from None
        is_apache = words[0].lower() == "logformat"
        text = (
            words[1] if is_apache else "".join(word for word in words[2:] if not word.startswith("escape="))
        )
    return text.replace('\\"', '"').replace("&quot;", '"').replace("\\t", "\t")


def _escape_literal(text: str) -> str:
    return re.escape(text.replace("%%", "%"))
