"""A bulletin board in the style of eGovFrame, navigated only by script handlers and a hidden form."""

import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote

from tests.support.files import build_hwp, build_xlsx
from tests.support.real_sites.base import RESOURCES, RealSite, render_page
from tests.support.real_sites.leaks import render_html_table
from tests.support.site import generate_words

PAGE_COUNT, PAGE_SIZE, FIRST_ARTICLE_ID = 4, 4, 101
FILE_TEMPLATES = {
    "/bbs/list.do": "list{pageIndex}.html",
    "/bbs/view.do": "view{nttId}.html",
    "/cmm/fms/FileDown.do": "{atchFileId}-{fileSn}",
}


class BoardHandler(BaseHTTPRequestHandler):
    """Maps the parameters of a query or a form body to the file under /data/ that nginx then serves."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        parameters = defaultdict(str, {name: quote(value) for name, value in parse_qsl(f"{query}&{form}")})
        if template := FILE_TEMPLATES.get(path):
            self.send_response(200)
            self.send_header("X-Accel-Redirect", f"/data/{template.format_map(parameters)}")
        else:
            self.send_response(302)
            self.send_header("Location", "/bbs/list.do")
        self.end_headers()

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        """Log nothing, since nginx keeps the request log."""


class BoardSite(RealSite):
    seed_target = "/bbs/list.do"
    action_pattern = r"(delete|proc|actionLogout)\.do"

    def __init__(self, host="127.0.0.1"):
        self.backend = ThreadingHTTPServer(("127.0.0.1", 0), BoardHandler)
        self.server_directives = f"""
            location = / {{ return 302 /bbs/list.do; }}
            location ~ [.]do$ {{ proxy_pass http://127.0.0.1:{self.backend.server_port}; }}
            location /data/ {{ internal; }}"""
        super().__init__(host)

    def build_site(self):
        threading.Thread(target=self.backend.serve_forever, args=(0.05,), daemon=True).start()
        self.exit_stack.callback(self.backend.server_close)
        self.exit_stack.callback(self.backend.shutdown)
        generator = self.generator
        self.write_file("/js/board.js", (RESOURCES / "board.js").read_bytes())
        marks = render_html_table(generator.generate_marks_table())
        document = build_hwp(generator.generate_labelled_identifier("kr_rrn"))
        spreadsheet = build_xlsx(generator.generate_table("身份证号", generator.generate_cn_id))
        articles = {
            102: self._plant_article("article on the first page", "kr_rrn", 102),
            103: self._plant_attachment("HWP attachment", "kr_rrn", "FILE_0103", document),
            106: self._plant_article("article behind the pager", "cn_id", 106),
            110: self._plant_article("marks table", "roster", 110, marks),
            111: self._plant_attachment("attachment behind the pager", "cn_id", "FILE_0111", spreadsheet),
            115: self._plant_article("article on a page that the first does not link", "kr_rrn", 115),
        }
        for description, kind, target in [
            ("target of onclick location.href", "kr_rrn", "/notice/dormitory.html"),
            ("target of javascript:window.open", "cn_id", "/popup/winners.html"),
        ]:
            self.write_file(target, render_page("안내", self.plant_leak(description, kind, target)))
        for page_index in range(1, PAGE_COUNT + 1):
            first_id = FIRST_ARTICLE_ID + PAGE_SIZE * (page_index - 1)
            article_ids = range(first_id, first_id + PAGE_SIZE)
            self._write_list_page(page_index, article_ids)
            for article_id in article_ids:
                body = (
                    f"<p>{generate_words(article_id, 40)}</p><div>{articles.get(article_id, '')}</div>"
                    '<a href="javascript:fn_link_page(1)">목록</a> '
                    f'<a href="javascript:fn_delete({article_id})"><span class="icon"></span></a> '
                    f'<a href="#" onclick="fn_proc({article_id}); return false;">삭제</a> '
                    f'<a href="javascript:fn_proc({article_id})">删除</a>'
                )
                self._write_page(f"view{article_id}", f"공지 {article_id}", body, page_index)

    def _plant_article(self, description, kind, article_id, content=None):
        target, alias = f"/bbs/view.do?nttId={article_id}", rf"/view\.do\?.*\bnttId={article_id}\b"
        return self.plant_leak(description, kind, target, content, requires="browser", alias=alias)

    def _plant_attachment(self, description, kind, file_id, content):
        target = f"/cmm/fms/FileDown.do?atchFileId={file_id}&fileSn=0"
        self.plant_leak(description, kind, target, content, requires="browser")
        self.write_file(f"/data/{file_id}-0", content)
        return f"""<a href="javascript:fn_egov_downFile('{file_id}','0')">첨부파일</a>"""

    def _write_list_page(self, page_index, article_ids):
        rows = "".join(
            f'<tr><td>{number}</td><td><a href="javascript:fn_view({number})">'
            f"공지 {generate_words(number, 3)}</a>"
            for number in article_ids
        )
        pager = " ".join(
            f'<a href="#" onclick="fn_link_page({index}); return false;">{index}</a>'
            for index in range(1, PAGE_COUNT + 1)
            if abs(index - page_index) == 1
        )
        body = (
            """<table><tr onclick="location.href='/notice/dormitory.html'"><td>공지</td><td>기숙사</td>"""
            f"""{rows}</table>{pager} <a href="javascript:window.open('/popup/winners.html')">获奖通知</a>"""
        )
        for name in ["list", "list1"] if page_index == 1 else [f"list{page_index}"]:
            self._write_page(name, "공지사항", body, page_index)

    def _write_page(self, name, title, body, page_index):
        header = (
            '<a href="javascript:fn_logout()">로그아웃</a><form name="listForm" method="post">'
            '<input type="hidden" name="bbsId" value="BBSMSTR_01"><input type="hidden" name="nttId">'
            f'<input type="hidden" name="pageIndex" value="{page_index}"></form><h1>{title}</h1>'
        )
        script = '<script src="/js/board.js"></script>'
        self.write_file(f"/data/{name}.html", render_page(title, header + body, script))
