import pytest

from campuscrawl.reading.html import read_html
from campuscrawl.urls import parse_url

PAGE = parse_url("http://www.example.edu/news/1.html")


def read_markup(markup, url=PAGE):
    return read_html(markup.encode(), url)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("138<b>0013</b><font color=red>80</font><wbr>0<!-- -->&#48;", "13800138000"),
        ("1<p>2</p>3<div>4<br>5</div><ul><li>6<li>7</ul>", "1\n2\n3\n4\n5\n6\n7"),
        ("<p>a\n\t b&nbsp; c&#13;</p>\n\n<p> </p><p>\u3000d", "a b c\nd"),
        ("<pre>a\tb\n<b>c</b><br>d</pre>e", "a\tb\nc\nd\ne"),
        ("<pre>a\n<pre>b\nc</pre></pre>", "a\nb\nc"),
        ("<title>t</title><style>p{}</style><script>s</script>a<textarea>f</textarea>", "a"),
        ("<select><option>1<option>2</select>", "1\n2"),
        ("1234<sup>1</sup> 1<sup>st</sup>", "1234 1 1st"),
        ("<noscript>on</noscript>", "on"),
        ("", ""),
    ],
)
def test_text(markup, text):
    assert read_markup(markup).text == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><th>a<th>b<tr><td>1<td>2", "a\tb\n1\t2"),
        ("<tr>\n <td>\n<p><span>a</span></p>\n</td>\n <td><div>b</div><p>c<br>d</td></tr>", "a\tb c d"),
        ("<tr><td><td>&nbsp;<td>c<td><tr><td><td>", "\t\tc\t"),
        ("<tr><td colspan=2>a<td>b<tr><td>1<td>2<td>3", "a\t\tb\n1\t2\t3"),
        ("<tr><td rowspan=3>a<td>1<tr><td>2<tr><td>3<tr><td>b<td>4", "a\t1\n\t2\n\t3\nb\t4"),
        ("<tr><td>a<td rowspan=2 colspan=2>b<td>c<tr><td>1<td>2", "a\tb\t\tc\n1\t\t\t2"),
        ("<tr><td rowspan=9>a<td>b</table><table><tr><td>1<td>2", "a\tb\n1\t2"),
        ("<tr><td colspan=0 rowspan=x>a<td colspan=-1>b", "a\tb"),
        ("<tr><td><p>a<p>b", "a\nb"),
        ("<tr><td>menu<td><p>a<table><tr><td>1<td>2</table>b", "menu\na\n1\t2\nb"),
        ("<tr><td>menu<td>" + "<p>a long paragraph" * 30, "menu" + "\na long paragraph" * 30),
    ],
)
def test_tables(rows, text):
    assert read_markup(f"<table>{rows}</table>").text == text


@pytest.mark.parametrize(
    ("markup", "location", "text"),
    [
        ("<meta name=keywords content='a 1'>", "meta", "keywords: a 1"),
        ("<!-- &#49;2 --><html></html><!--3-->", "comment", "12\n3"),
        ("<input type=hidden name=sfz value=123><input name=__VIEWSTATE value=x>", "field", "sfz: 123"),
        ("<textarea name=note>1</textarea>", "field", "note: 1"),
        (r'<script type="application/json">["\u8eab\x31\/\ud83d\ude00"]</script>', "script", '["身1/😀"]'),
        ("<b onclick='show(1)'></b>", "script", "show(1)"),
        ("<img alt=a title=b><p data-phone='123&#52;567' data-n=1>", "attribute", "b\na\nphone: 1234567"),
        ("<a href='tel:%2B82'></a>", "attribute", "tel:+82"),
        ("<img src=/logo2.png><img src=/p/1234567890123.jpg>", "attribute", "/p/1234567890123.jpg"),
        ("<a href=/@x></a><a href=http://me:pw@db.example/></a>", "attribute", "http://me:pw@db.example/"),
        ("<template><p>1<b>2</b></template>", "markup", "12"),
        ("<iframe srcdoc='<p>1&lt;b>2'></iframe>", "markup", "12"),
    ],
)
def test_non_rendered_text_is_in_invisible_parts(markup, location, text):
    document = read_markup(markup)
    assert [(part.location, part.text) for part in document.parts if not part.visible] == [(location, text)]
    assert document.text == ""


def test_head_metadata():
    document = read_markup(
        "<title> A\n&#x535a; </title><META NAME=Description content=' d  e'>"
        "<meta name=revisit-after content='2 Weeks'><link rel=Canonical href='../a#b'><input type=PASSWORD>"
    )
    assert (document.title, document.description, document.revisit_after) == ("A 博", "d e", 14 * 86400)
    assert document.canonical.href == "http://www.example.edu/a"
    assert document.has_password_field
    assert read_markup("<svg><title>icon</title></svg>").title == ""


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gb18030", "朱镕基𠀀"),
        ("euc-kr", "cp949", "똠방각하"),
        ("ks_c_5601-1987", "cp949", "명단"),
        ("big5", "big5", "身分證"),
        ("Shift_JIS", "cp932", "名簿①"),
        ("iso-8859-2", "iso8859-2", "Łódź"),
    ],
)
def test_encoding_labels_are_resolved_as_in_browsers(label, codec, text):
    meta = f'<meta http-equiv="Content-Type" content="text/html; charset={label}">'
    assert read_html((meta + text).encode(codec), PAGE).text == text
    assert (
        read_html(f"<meta charset=utf-8>{text}".encode(codec), PAGE, f"text/html; charset={label}").text
        == text
    )


@pytest.mark.parametrize(
    ("meta", "codec", "text"),
    [
        ("<meta charset=gbk>", "gbk", "护照号码：EK4729183"),
        ("", "utf-8", "护照号码：EK4729183"),
        ("<meta charset=iso-8859-1>", "cp1252", "“café”"),
        ("", "cp1252", "Le café de l'université est fermé"),
    ],
)
def test_latin_1_in_the_header_is_ignored(meta, codec, text):
    document = read_html((meta + text).encode(codec), PAGE, "text/html; charset=ISO-8859-1")
    assert (document.text, document.unread) == (text, [])


@pytest.mark.parametrize(
    ("body", "reasons"),
    [
        ("<meta charset=gbk><p>护照号码：EK4729183".encode("gbk"), ["corrupt"]),
        ("<p>주민등록번호 안내".encode("cp949"), ["corrupt"]),
        ("<p>Le café de l'université a été fermé".encode("cp1252"), []),
        (("<li>关于公布获奖学生名单的通知".encode()[:-1] + b"...") * 9, []),
    ],
)
def test_page_with_many_replacement_characters_is_unread(body, reasons):
    assert [part.reason for part in read_html(body, PAGE, "text/html; charset=utf-8").unread] == reasons


@pytest.mark.parametrize("parent", ["<head>", "<body>"])
def test_noscript_ends_an_unclosed_iframe(parent):
    document = read_markup(f'{parent}<NOSCRIPT><iframe src="/t"/></NOSCRIPT><p>after<a href=/a></a>')
    assert document.text == "after"
    assert {link.url.path for link in document.links} == {"/t", "/a"}


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_overrides_the_header(codec):
    assert read_html("\ufeff<p>名单".encode(codec), PAGE, "text/html; charset=gbk").text == "名单"


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("关于公布本年度国家奖学金获奖学生名单的通知", "gbk"),
        ("올해 국가 장학금 선발 학생 명단 안내", "cp949"),
    ],
)
def test_undeclared_encoding_is_detected(text, codec):
    assert read_html(f"<p>{text}".encode(codec), None).text == text


def test_invalid_byte_is_replaced():
    assert read_html(b"<meta charset=utf-8><a href='\xff'>a\xffb</a>", PAGE).text == "a\ufffdb"


@pytest.mark.parametrize(
    ("markup", "path", "is_captcha"),
    [
        ("<p>请输入验证码下载附件<input name=code>", "/x", True),
        ("<p>보안문자를 입력하세요<input>", "/cmm/fms/FileDown.do?atchFileId=1", True),
        ("<p>请输入验证码下载附件", "/download.jsp?wbfileid=1", True),
        ("<p>请输入验证码下载附件", "/help", False),
        ("<p>登录<input type=password>验证码<input><p>下载中心", "/login", False),
        ("<p>附件下载<p>发表评论<p>验证码<input>", "/info/1.htm", False),
        ("<p>请输入验证码下载附件<input>" + "<p>这是一篇很长的说明。" * 60, "/help", False),
    ],
)
def test_captcha_page_for_a_download_is_unread(markup, path, is_captcha):
    unread = read_markup(markup, parse_url(f"http://example.edu{path}")).unread
    assert [item.reason for item in unread] == ["captcha"] * is_captcha
