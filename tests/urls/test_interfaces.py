import pytest

from campuscrawl.config import Config
from campuscrawl.lists.url_filter import UrlFilter
from campuscrawl.urls import parse_url
from campuscrawl.urls.interfaces import classify_interface_page

SITE = "http://wiki.example"
TARGETS_BY_REASON = {
    "action": """/index.php?title=A&action=edit&section=1 /wiki/A?action=watch
        /w/index.php?title=A&action=purge
        /doku.php?id=a&do=edit /ns:a?do=edit&rev=1 /doku.php?id=a&do=revert&rev=1
        /Page?action=edit&editor=text /Page?action=AttachFile&do=move&target=a
        /pages/editpage.action?pageId=1 /a.action?atl_token=1
        /bin/edit/Main/Topic /wp-cron.php /lib/exe/taskrunner.php?id=a /?p=1&_wpnonce=1""",
    "interface": """/index.php?title=Special:UserLogin&returnto=A /index.php/Special:WhatLinksHere/A
        /wiki/Special:Random /wiki/特殊:链入页面/A /wiki/특수:가리키는문서/A /wiki/Spezial:Linkliste/A
        /index.php?title=A&action=info /index.php?title=A&printable=yes /index.php?title=A&variant=zh-cn
        /doku.php?id=a&do=backlink /doku.php?id=a&do=login&sectok= /a?do=export_pdf /Page?action=login
        /Page?action=LikePages /login.action?os_destination=/a /pages/viewinfo.action?pageId=1 /wp-admin/
        /wp-login.php?redirect_to=/a /a/?replytocom=1 /wp-json/wp/v2/posts/1
        /_export/raw/a /wp-json/oembed/1.0/embed?url=a""",
    None: """/index.php?title=A&action=history /index.php?title=A&oldid=2 /wiki/Special:AllPages
        /index.php?title=Special:AllPages&from=B /index.php?title=A&action=history&offset=2027 /wiki/Talk:A
        /wiki/Special:ListFiles /wiki/特殊:所有页面 /wiki/특수:파일목록 /wiki/Spezial:Alle_Seiten
        /doku.php?id=a&do=revisions /doku.php?id=a&rev=1 /doku.php?do=index /doku.php?idx=ns /start?do=recent
        /Page?action=info /Page?action=recall&rev=1 /Page?action=AttachFile&do=get&target=a.pdf
        /pages/viewpreviousversions.action?pageId=1 /pages/viewpageattachments.action?pageId=1
        /wp-json/wp/v2/media?page=2 /wp-admin/admin-ajax.php?action=download /wp-content/uploads/a.pdf
        /member.php?action=edit&id=3 /index.php?action=info /home.php?do=profile /board/view?idx=12
        /board/view?idx=A12&page=2 /index.php?title=A&action=edit&id=3 /board/view?id=3&do=search""",
}


@pytest.mark.parametrize("expected", TARGETS_BY_REASON)
def test_skip_reasons(tmp_path, expected):
    url_filter = UrlFilter(Config(tmp_path), [f"{SITE}/"], [])
    for target in TARGETS_BY_REASON[expected].split():
        reason = url_filter.get_skip_reason(parse_url(SITE + target))
        assert (reason and reason.reason) == expected, target


@pytest.mark.parametrize(
    ("target", "hrefs"),
    [
        ("/index.php?title=A&diff=5&oldid=4", "?title=A&oldid=5 ?title=A&oldid=4"),
        ("/index.php?title=A&curid=1&diff=prev&oldid=4", "?title=A&oldid=4"),
        ("/index.php?title=A&diff=0", "?title=A"),
        ("/index.php?title=Special:RecentChanges&days=30&from=1", "?title=Special:RecentChanges"),
        ("/index.php?title=Special:Log&limit=50&offset=7", "?offset=7&title=Special:Log"),
        ("/index.php?title=Special:Log&dir=prev&offset=7", "?title=Special:Log"),
        ("/doku.php?id=a&rev=1&do=diff", "?id=a&rev=1 ?id=a"),
        ("/doku.php?id=a&idx=ns", "?idx=ns"),
        ("/doku.php?id=a&do=", "?id=a"),
        ("/doku.php?do=media&image=a:b.pdf&ns=c", "?do=media&image=a:b.pdf"),
        ("/ns:a?do=index", "start?do=index"),
        ("/Page?action=diff&rev1=1&rev2=2", "? ?action=recall&rev=1 ?action=recall&rev=2"),
        ("/pages/diffpagesbyversion.action?pageId=1&selectedPageVersions=2", "viewpage.action?pageId=1"),
        ("/blog/wp-json/", "wp/v2/media?per_page=50"),
        ("/index.php?rest_route=/", "?rest_route=/wp/v2/media&per_page=50"),
    ],
)
def test_skipped_page_refers_to_its_content(target, hrefs):
    assert list(classify_interface_page(parse_url(SITE + target)).content_hrefs) == hrefs.split()


def test_redirect_or_exemption_lifts_only_the_interface_reason(tmp_path):
    login, editor = (parse_url(f"{SITE}/doku.php?id=a&do={command}") for command in ("login", "edit"))
    for settings, is_redirect in ({}, True), ({"CAMPUS_TRAP_EXEMPT": ["wiki.example"]}, False):
        url_filter = UrlFilter(Config(tmp_path, settings), [f"{SITE}/"], [])
        assert url_filter.get_skip_reason(login, is_redirect=is_redirect) is None
        assert url_filter.get_skip_reason(editor, is_redirect=is_redirect).reason == "action"
