import pytest

from campuscrawl.findings.fix_verification import classify_response
from campuscrawl.findings.signature import ContentSignature
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.urls import parse_url
from tests.support.observations import SIGNER

TITLE = "2026年奖学金公示 Scholarship awards"
MENU = "首页 学院概况 师资队伍 登录 Home About Admissions 삭제\n" * 20
LIST = "张三 **************123X 5000元\n" * 40
HOME = {"title": "Home", "text": MENU}


def make_observation(title=TITLE, text=LIST, status=200, format="html", redirect="", **fields):
    url = parse_url("http://example.edu/a")
    return ResponseSnapshot(url, status, format, title, text, redirect=parse_url(redirect), **fields)


def build_signature(snapshot):
    return ContentSignature.decode(SIGNER.sign_snapshot(snapshot).encode())


def get_verdict(snapshot, signature):
    """Return the verdict on a site whose control requests succeed."""
    return classify_response(snapshot, signature, SIGNER, [HOME]).verdict


NOTICE = build_signature(make_observation())
IN_TEMPLATE = build_signature(make_observation(text=MENU + LIST))
FILE = build_signature(make_observation(title="", format="xlsx"))


@pytest.mark.parametrize("signature", [NOTICE, IN_TEMPLATE, FILE])
@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("网站防火墙", "您的请求带有不合法参数"),
        ("", "系统维护中，请稍后访问。给您带来不便，深表歉意。"),
        (TITLE, "网站正在升级，敬请谅解"),
        (TITLE, MENU + "系统正在维护"),
        ("서비스 안내", "더 나은 서비스를 위해 시스템 점검중입니다. 죄송합니다."),
        ("알림", "웹 방화벽 보안 정책에 의해 요청이 처리되지 않았습니다."),
        ("Just a moment...", ""),
        ("Example University", "Sorry, we are down for maintenance."),
        ("Example University", "We'll be back shortly."),
        ("Request Rejected", "Your support ID is 123."),
        ("Scholarship office", "Please complete the CAPTCHA."),
        ("Error", "Error establishing a database connection"),
        ("Welcome to nginx!", "The web server is installed and working."),
    ],
)
def test_outage_page_is_inconclusive(signature, title, text):
    assert get_verdict(make_observation(title, text), signature) in ("outage", "replaced")


@pytest.mark.parametrize("signature", [NOTICE, IN_TEMPLATE, FILE])
@pytest.mark.parametrize(("title", "text"), [("Hinweis", "Wartungsarbeiten bis 6 Uhr"), ("", "")])
def test_short_unrelated_page_is_inconclusive(signature, title, text):
    assert get_verdict(make_observation(title, text), signature) == "replaced"


@pytest.mark.parametrize("signature", [NOTICE, IN_TEMPLATE])
@pytest.mark.parametrize(
    ("title", "text"),
    [
        (TITLE, "名单请到学院办公室查阅。"),
        (TITLE, "张三 5000元\n" * 40),
        (TITLE, MENU),
        (TITLE, "为维护个人隐私，名单已删除，请登录系统查询。"),
        (TITLE, "The list was temporarily removed. Please check back."),
        (f"{TITLE} (updated)", "Ask at the office."),
        ("Apology", "We are sorry that personal data was shown here."),
        ("提示", "您访问的文章不存在"),
        ("알림", "삭제된 게시물입니다."),
        (TITLE, MENU + "Library hours on Friday"),
    ],
)
def test_a_notice_without_its_roster_is_fixed(signature, title, text):
    template = MENU if signature is IN_TEMPLATE else ""
    assert get_verdict(make_observation(title, template + text), signature) == "fixed"


@pytest.mark.parametrize("signature", [NOTICE, IN_TEMPLATE, FILE])
@pytest.mark.parametrize("title", ["Example University", ""])
def test_long_unrecognized_page_is_inconclusive(signature, title):
    text = "Sorry, our engineers are moving the servers to another building this weekend. " * 30
    assert get_verdict(make_observation(title, text), signature) == "replaced"
    assert get_verdict(make_observation(TITLE, text + "The firewall is offline."), signature) == "outage"


def test_another_page_of_the_site_is_inconclusive():
    assert get_verdict(make_observation("Home", MENU + "Library hours"), IN_TEMPLATE) == "replaced"
    assert get_verdict(make_observation("Home", MENU), FILE) == "replaced"


def test_a_signature_holds_no_text():
    stored = str(SIGNER.sign_snapshot(make_observation(text="Jo Vance,***-**-4830,hepatitis")).encode())
    assert not any(word in stored.lower() for word in ("vance", "4830", "hepatitis", "scholarship"))


def test_outage_marker_is_ignored_when_prose_is_retained():
    menu, prose = "Home About Admissions\n", "The committee congratulates this year's winners.\n"
    signature = build_signature(make_observation(text=menu + prose + LIST))
    assert (
        get_verdict(make_observation(text=menu + prose + "Library maintenance on Friday"), signature)
        == "fixed"
    )
    assert get_verdict(make_observation(text=menu + "Site maintenance"), signature) == "outage"


def test_a_notice_about_maintenance_can_be_fixed_but_not_by_an_outage():
    signature = build_signature(make_observation("Maintenance staff", "Maintenance staff\n" + LIST))
    assert (
        get_verdict(make_observation("Maintenance staff", "Maintenance staff: ask the office."), signature)
        == "fixed"
    )
    assert get_verdict(make_observation("Example University", "Site maintenance"), signature) == "replaced"


def test_file_is_fixed_by_clean_version_or_removal_notice():
    assert get_verdict(make_observation("", "Firewall maintenance", format="pdf"), FILE) == "fixed"
    assert get_verdict(make_observation("", "name\tamount\nJo\t5\nAl\t6", format="csv"), FILE) == "fixed"
    assert get_verdict(make_observation("", "文件不存在"), FILE) == "fixed"
    assert get_verdict(make_observation("", "Service Unavailable", format="text"), FILE) == "outage"


@pytest.mark.parametrize(
    "answer",
    [
        make_observation(status=401),
        make_observation(status=403),
        make_observation(unread="login"),
        make_observation("统一身份认证", "账号 密码", has_password_field=True),
        make_observation("Portal", MENU, has_password_field=True),
        make_observation(TITLE, "로그인이 필요합니다."),
        make_observation("", "", status=302, redirect="https://id.example.edu/authserver/login?service=x"),
        make_observation("", "", redirect="https://sso.example.edu/"),
    ],
)
def test_login_page_is_restricted(answer):
    assert get_verdict(answer, NOTICE) == "restricted"


def test_login_form_in_template_is_not_restricted():
    signature = build_signature(make_observation(text=MENU + LIST, has_password_field=True))
    assert get_verdict(make_observation(text=MENU, has_password_field=True), signature) == "fixed"


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"status": 404}, "fixed"),
        ({"status": 410}, "fixed"),
        ({"status": 429}, "error"),
        ({"status": 503}, "error"),
        ({"status": 302}, "error"),
        ({"status": 301, "redirect": "http://example.edu/cases/association"}, "redirected"),
        ({"format": ""}, "unread"),
        ({"format": "zip", "unread": "encrypted"}, "unread"),
        ({"unread": "captcha"}, "unread"),
    ],
)
def test_verdicts_of_other_responses(fields, verdict):
    assert get_verdict(make_observation(**fields), NOTICE) == verdict
