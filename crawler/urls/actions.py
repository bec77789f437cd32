"""Words by which a script handler, or its target, is known to change state. JavaScript also compiles them."""

import re
from urllib.parse import unquote

from campuscrawl.urls.heuristics import is_action
from campuscrawl.urls.normalize import NormalizedUrl

#: These exclude a handler wherever they occur in its text, attributes or code.
ACTION_WORDS = re.compile(
    r"delete|\b(?:del|remove|destroy|trash|erase|purge|unsubscribe|withdraw|revert|rollback)\b"
    r"|\b(?:log|sign)[ -]?(?:out|off)|삭제|지우기|로그\s?아웃|탈퇴"
    r"|删除|刪除|移除|注销|註銷|登出|退出|削除|ログアウト",
    re.I,
)
#: These also occur in the titles of articles, so they count only in a name or in a short label.
COMMAND_WORDS = re.compile(
    r"\b(?:save|insert|update|edit|modify|write|regist|register|apply|cancel|approve|reject|vote|like|recommend"
    r"|subscribe|send|reset|clear|lock|unlock|publish|pay|reserve|enroll|scrap)\b"
    r"|저장|등록|수정|신청|취소|승인|추천|좋아요|신고|전송|保存|提交|修改|编辑|报名|取消|审核|点赞|投票|收藏|清空",
    re.I,
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[_\d]")
_COMMAND_PARAMETER = re.compile(r"[?&](?:act|action|cmd|command|do|method|mode|op|task)=([^&]*)", re.I)


def is_action_name(name: str) -> bool:
    """Return whether the identifier `name`, such as fn_deleteArticle, says that it changes state."""
    words = _WORD_BOUNDARY.sub(" ", name)
    return bool(ACTION_WORDS.search(words) or COMMAND_WORDS.search(words))


def is_action_target(url: NormalizedUrl) -> bool:
    """Return whether `url`, which a script built, may change state. It is stricter than `is_action`."""
    if is_action(url):
        return True
    if route := url.href.partition("#")[2]:
        return bool(ACTION_WORDS.fullmatch(unquote(route).partition("?")[0].rpartition("/")[2]))
    name = url.path.partition("?")[0].rstrip("/").rpartition("/")[2]
    is_endpoint = re.fullmatch(r"\w+(?:\.(?:do|action|php|jsp|aspx?|ashx|cgi))?", name)
    names = [*([name] if is_endpoint else []), *_COMMAND_PARAMETER.findall(url.path)]
    return any(map(is_action_name, names))
