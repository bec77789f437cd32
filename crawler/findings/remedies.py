"""The steps that fix an incident, by its kind and the types of its URLs."""

from campuscrawl.findings.record import is_contact
from campuscrawl.findings.url_types import classify_url, is_derived_url
from campuscrawl.sensitive.results import TAMPERING_KINDS
from campuscrawl.store.protocol import Record

#: The kinds that show a compromised site. Each has a step of the same name.
_INTRUSION_KINDS = TAMPERING_KINDS - {"word"}
#: The locations of an HTML page that a browser does not display.
_SOURCE_LOCATIONS = ("meta", "comment", "field", "script", "attribute", "markup")
#: These identify a document if its finding was stored without `format`.
_DOCUMENT_LOCATIONS = ("sheet ", "page ", "slide ")


def list_fix_steps(line: Record) -> list[str]:
    """Return the names of the steps for the incident `line`, in the catalog's section `fix`, in order."""
    kind = line["kind"]
    if is_contact(line):
        return ["contact"]
    urls = [each["url"] for each in line["urls"] if each["state"] != "fixed"] or [line["url"]]
    url_types = set(map(classify_url, urls))
    if kind in _INTRUSION_KINDS:
        return [kind, *(["revision"] if "revision" in url_types else []), "intrusion", "search_engines"]
    if kind == "exposed_file":
        return ["exposed_file", "secret", "search_engines"]
    steps = ["secret"] if kind == "secret" else ["word"] if kind == "word" else []
    location = line["location"]
    is_document = line["format"] not in (None, "html") and not is_derived_url(line["url"])
    if is_document or "file" in url_types or location.startswith(_DOCUMENT_LOCATIONS):
        steps.append("file")
    elif location in _SOURCE_LOCATIONS:
        steps.append("source")
    elif kind != "word":
        steps.append("page")
    steps += ["url"] if location == "URL" else []
    steps += ["revision"] if "revision" in url_types or any("/wiki/" in url for url in urls) else []
    steps += ["copies"] if url_types & {"feed", "print"} else []
    steps += ["secret"] if "passwords" in line["categories"] else []
    steps += ["search_engines"]
    return steps + (["people"] if kind not in ("secret", "word") and line["severity"] == "high" else [])
