"""MediaWiki's actions and special pages."""

import re
from urllib.parse import unquote

from campuscrawl.urls.interfaces.models import (
    ACCOUNT_PAGE,
    ACTION,
    DIFF,
    EDITOR,
    PAGE_VIEW,
    InterfacePage,
    ParsedTarget,
)

_STATE_ACTIONS = "watch unwatch protect unprotect rollback revert purge markpatrolled mcrundo mcrrestore"
_PAGES_BY_ACTION = {
    **dict.fromkeys(("edit", "submit", "formedit"), EDITOR),
    **dict.fromkeys(_STATE_ACTIONS.split(), ACTION),
    **dict.fromkeys(("info", "credits", "pagevalues"), PAGE_VIEW),
}
_VIEW_PARAMETERS = frozenset(
    ("printable", "mobileaction", "useskin", "uselang", "variant", "veaction", "direction")
)
#: With any other parameter, `title` and `action` belong to another application.
_PAGE_PARAMETERS = _VIEW_PARAMETERS.union(
    """title action oldid diff curid section redlink redirect undo undoafter preload editintro token from
    rcid oldimage offset limit dir feed diffonly unhide type""".split()  # noqa: SIM905
)
_SPECIAL_PAGE = re.compile(
    r"""(?:^|/) (?: (?P<known>Special|特殊|특수|특수기능) | Spezial | Spécial | Especial | Speciale | Speciaal
                  | Specjalna | Служебная | 特別 )
        :(?P<name>[^/]+) (?:/(?P<subpage>.*))?""",
    re.X,
)
#: The special pages that lead to content, by their English, Chinese and Korean names. Extensions add
#: special pages without limit, so all others are skipped.
_LIST_NAMES = frozenset(
    """allpages 所有页面 所有頁面 모든문서 specialpages 特殊页面 特殊頁面 특수문서 특수기능
    listfiles imagelist 文件列表 檔案列表 檔案清單 파일목록 log 日志 日誌 기록
    newpages 最新页面 新建页面 最新頁面 新增頁面 새문서 categories 页面分类 頁面分類 分類 분류
    listusers 用户列表 用戶列表 使用者清單 사용자목록 contributions 用户贡献 用戶貢獻 使用者貢獻 기여
    prefixindex 前缀索引 前綴索引 접두어찾기""".split()  # noqa: SIM905
)
#: These redirect to the content that their subpage names.
_REDIRECT_NAMES = frozenset(
    """permanentlink permalink 固定链接 固定連結 고유링크 redirect 重定向 重新導向 넘겨주기
    diff 差异 差異 차이 filepath 文件路径 檔案路徑 파일경로
    mylanguage 我的语言 我的語言 내언어""".split()  # noqa: SIM905
)
_RECENT_CHANGES_NAMES = ("recentchanges", "最近更改", "最近變更", "近期變動", "최근바뀜")


def classify_target(target: ParsedTarget) -> InterfacePage | None:
    parameters = target.parameters
    if special_page := _SPECIAL_PAGE.search(unquote(parameters.get("title", "")) or target.path):
        return _classify_special_page(target, special_page)
    if parameters.get("action") == "feedcontributions":
        return PAGE_VIEW
    has_page_name = "title" in parameters or "oldid" in parameters or "/wiki/" in target.path
    if not (has_page_name or "/index.php/" in target.path) or not parameters.keys() <= _PAGE_PARAMETERS:
        return None
    action = parameters.get("action", "")
    # MoinMoin's history is `action=info`, without a title.
    if action in _PAGES_BY_ACTION and (action != "info" or "title" in parameters):
        return _PAGES_BY_ACTION[action]
    if action == "history":
        page_parameter = "title" if "title" in parameters else "curid"
        return target.classify_list([page_parameter, "action", *_list_paging_parameters(target)])
    if "diff" in parameters:
        return DIFF._replace(content_hrefs=_list_diff_sources(target))
    return PAGE_VIEW if has_page_name and not _VIEW_PARAMETERS.isdisjoint(parameters) else None


def _classify_special_page(target: ParsedTarget, match: re.Match[str]) -> InterfacePage | None:
    name, subpage = match["name"].lower().replace("_", ""), match["subpage"]
    if "returnto" in target.parameters:
        return ACCOUNT_PAGE
    if name in _RECENT_CHANGES_NAMES:
        return target.classify_list(["title", "feed"])
    if name in _REDIRECT_NAMES and subpage:
        return None
    # In another language the name is unknown, but a tool takes its page as the subpage.
    if name in _LIST_NAMES or not (match["known"] or subpage):
        return target.classify_list(["title", "target", "prefix", *_list_paging_parameters(target)])
    return InterfacePage("a special page that lists no content")


def _list_paging_parameters(target: ParsedTarget) -> list[str]:
    """Return the names of the parameters of `target` that select a later page of a list."""
    if target.parameters.get("dir") == "prev":
        return []
    return [name for name in ("offset", "from", "namespace") if target.parameters.get(name) not in ("", "0")]


def _list_diff_sources(target: ParsedTarget) -> tuple[str, ...]:
    """Return references to the compared revisions, or to the page if neither has a number."""
    new_id, old_id = target.parameters["diff"], target.parameters.get("oldid", "")
    hrefs = [
        target.build_query(["title"], oldid=revision_id)
        for revision_id in (new_id, old_id)
        if revision_id.isdigit() and revision_id != "0"
    ]
    if not hrefs and "title" in target.parameters:
        hrefs.append(target.build_query(["title"]))
    return tuple(hrefs)
