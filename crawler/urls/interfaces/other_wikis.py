"""The interface pages of DokuWiki, MoinMoin, Confluence, TWiki and wikis with the same URL conventions."""

import re

from campuscrawl.urls.interfaces.models import (
    ACCOUNT_PAGE,
    ACTION,
    DIFF,
    EDITOR,
    PAGE_VIEW,
    InterfacePage,
    ParsedTarget,
)


def _map_names(*groups: tuple[InterfacePage, str]) -> dict[str, InterfacePage]:
    return {name: page for page, names in groups for name in names.split()}


_DOKUWIKI_PAGES = _map_names(
    (EDITOR, "edit preview draft recover"),
    (ACTION, "save cancel draftdel revert subscribe"),
    (ACCOUNT_PAGE, "login register resendpwd profile admin"),
    (PAGE_VIEW, "backlink search check export"),
)
_DOKUWIKI_PARAMETER = re.compile(r"id|do|rev|rev2%5B\d?%5D|difftype|idx|ns|image|first.*|sectok|tab_\w+|q")
_DOKUWIKI_EXPORT = re.compile(r"/_export/(?:raw|xhtml|xhtmlbody|pdf|odt)/")
_MOINMOIN_PAGES = _map_names(
    (EDITOR, "edit"),
    (ACTION, "revert subscribe quicklink quickunlink refresh bookmark renamepage deletepage copypage despam"),
    (ACCOUNT_PAGE, "login newaccount recoverpass userprefs"),
    (PAGE_VIEW, "print fullsearch likepages localsitemap spellcheck renderasdocbook packagepages slideshow"),
)
#: Also those of PmWiki (`n`) and Trac (`version`).
_MOINMOIN_PARAMETERS = frozenset(
    """action rev rev1 rev2 date editor template backto context value titlesearch time n version
    old_version""".split()  # noqa: SIM905
)
_CONFLUENCE_PAGES = _map_names(
    (EDITOR, "editpage createpage editblogpost createblogpost copypage resumedraft editattachment"),
    (ACTION, "revertpagebacktoversion addpagenotification addspacenotification addfavourite movepage"),
    (ACCOUNT_PAGE, "forgotuserpassword"),
    (PAGE_VIEW, "viewinfo viewpagesrc viewpagestorage pdfpageexport dosearchsite configurerssfeed"),
)
_TWIKI_SCRIPT = re.compile(r"/bin/(edit|save|attach|rename|manage|rdiff|oops|login)/[A-Z]\w*/")


def classify_dokuwiki(target: ParsedTarget) -> InterfacePage | None:
    parameters = target.parameters
    # Each page embeds the task runner as an image, and it sends subscription mail.
    if target.path.endswith(("/lib/exe/taskrunner.php", "/lib/exe/indexer.php")):
        return ACTION
    if _DOKUWIKI_EXPORT.search(target.path):
        return PAGE_VIEW
    command = parameters.get("do", "index" if "idx" in parameters else "").partition("_")[0]
    has_script = "/doku.php" in target.path
    # With URL rewriting only the parameters identify DokuWiki, and `idx` alone is a common article number.
    is_rewritten = (
        not target.is_script
        and ("do" in parameters or parameters.get("idx", "")[:1].isalpha())
        and ("id" not in parameters or target.path.endswith("/"))
        and all(map(_DOKUWIKI_PARAMETER.fullmatch, parameters))
    )
    if not (has_script or is_rewritten):
        return None
    if parameters.get("do") in ("", "show"):
        return PAGE_VIEW._replace(content_hrefs=(target.build_query(["id", "rev"]),))
    if command == "diff":
        return DIFF._replace(content_hrefs=(target.build_query(["id", "rev"]), target.build_query(["id"])))
    if command in ("index", "recent", "media"):
        # Every page links to these lists under its own name, so they are read under one name.
        subject = "image" if parameters.get("image") else "ns"
        kept_names = [name for name in ("idx", subject, "rev", "first") if parameters.get(name)]
        kept_names += ["tab_details"] * (parameters.get("tab_details") == "history")
        is_named = not target.path.endswith(("/doku.php", "/start", "/"))
        return target.classify_list(["do", *kept_names], "start" if is_named else "")
    return _DOKUWIKI_PAGES.get(command)


def classify_moinmoin(target: ParsedTarget) -> InterfacePage | None:
    parameters = target.parameters
    action = parameters.get("action", "").lower()
    if not action or (target.is_script and not target.path.endswith("wiki.php")):
        return None
    if action == "attachfile":
        return None if parameters.get("do", "get") in ("get", "view") else ACTION
    if not parameters.keys() <= _MOINMOIN_PARAMETERS:
        return None
    if action == "diff":
        revisions = [
            f"?action=recall&rev={parameters[name]}" for name in ("rev1", "rev2") if name in parameters
        ]
        return DIFF._replace(content_hrefs=(target.build_query(["n", "version"]), *revisions))
    return _MOINMOIN_PAGES.get(action)


def classify_confluence(target: ParsedTarget) -> InterfacePage | None:
    parameters = target.parameters
    if "atl_token" in parameters:
        return ACTION
    if "os_destination" in parameters:
        return ACCOUNT_PAGE
    if "replyToComment" in parameters or "showCommentArea" in parameters:
        return PAGE_VIEW
    if not target.path.endswith(".action"):
        return None
    name = target.path.rpartition("/")[2].removesuffix(".action")
    if name.startswith("diffpages"):
        return DIFF._replace(content_hrefs=("viewpage.action" + target.build_query(["pageId"]),))
    # Other Struts applications have actions with these names, but not these directories or parameters.
    is_confluence = "/pages/" in target.path or not parameters.keys().isdisjoint(("pageId", "spaceKey"))
    return _CONFLUENCE_PAGES.get(name) if is_confluence or not parameters else None


def classify_twiki(target: ParsedTarget) -> InterfacePage | None:
    """Also classify the URLs of Foswiki and XWiki."""
    if match := _TWIKI_SCRIPT.search(target.path):
        return {"edit": EDITOR, "login": ACCOUNT_PAGE, "rdiff": DIFF, "oops": PAGE_VIEW}.get(match[1], ACTION)
    return None
