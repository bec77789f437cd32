"""Tables about people. Every person is made up."""

import json

import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.reading.document import Document, Part
from campuscrawl.urls import parse_url

COLUMNS = {
    "zh": ["王晓彤", "李俊熙", "张雨桐", "陈浩然", "欧阳子墨", "赵敏"],
    "ko": ["김민준", "이서연", "박지호", "최수아", "정예준", "강하은"],
    "en": ["Maya Thornton", "Liam Okoro", "Priya Nair", "Tobias Lindqvist", "Chen Wei", "Sofia Marchetti"],
    "rare": ["Tobiah Quill", "Ysolde Varga", "Kwabena Osei", "Ilse Brandt", "Rune Aasen", "Oona Tierney"],
    "first": ["Maya", "Liam", "Priya", "Tobias", "Wei", "Sofia"],
    "last": ["Thornton", "Okoro", "Nair", "Lindqvist", "Chen", "Marchetti"],
    "rare_first": ["Tobiah", "Ysolde", "Kwabena", "Ilse", "Rune", "Oona"],
    "rare_last": ["Quill", "Varga", "Osei", "Brandt", "Aasen", "Tierney"],
    "halls": [f"{name} Hall" for name in ("Young", "Smith", "Alvarez", "Chen", "Miller", "Davis")],
    "zh_masked": ["王*彤", "李*熙", "张某", "陈**", "欧阳*墨", "赵*"],
    "ko_masked": ["김○준", "이O연", "박*호", "최○○", "정*준", "강OO"],
    "things": ["Random Forest", "Linear Model", "Naive Bayes", "Deep Net", "Boosted Trees", "Nearest Mean"],
    "courses": ["高等数学", "大学英语", "线性代数", "大学物理", "程序设计", "金融学"],
    "n": ["1", "2", "3", "4", "5", "6"],
    "id": [f"20231{n:04}" for n in range(17, 77, 10)],
    "id_masked": [f"2023****{n}" for n in range(6)],
    "score": ["87", "62", "91", "45", "78", "83"],
    "score2": ["71.5", "88", "93", "60", "55", "79"],
    "gpa": ["3.71", "2.95", "3.20", "3.98", "2.41", "3.55"],
    "letter": ["A+", "B0", "C+", "A0", "F", "B+"],
    "year": ["9", "10", "11", "9", "12", "10"],
    "time": ["12:41", "12:58", "13:05", "13:44", "14:02", "15:10"],
    "sprint": ["11.21", "11.35", "11.60", "11.84", "12.02", "12.33"],
    "money": ["18,000", "32,500", "9,600", "41,000", "27,300", "15,800"],
    "born": [f"200{n}-0{n + 1}-1{n}" for n in range(6)],
    "born_long_ago": [f"18{n}0-03-1{n}" for n in range(6)],
    "zh_home": [f"江苏省南京市鼓楼区青石路{n}号" for n in range(11, 17)],
    "ko_home": [f"서울시 마포구 은행나무로 {n}" for n in range(11, 17)],
    "en_home": [f"{n} Larch Hill Road" for n in range(11, 17)],
    "mail": [f"user{n}@example.edu" for n in range(6)],
    "login": ["mthorn", "lokoro", "pnair", "tlind", "cwei", "smarch"],
    "password": ["Kq7!ta92", "sunny2023", "Zx81kq", "904412", "wei#0613", "Tr4mway"],
    "stars": ["********"] * 6,
    "zh_illness": ["抑郁症", "哮喘", "焦虑症", "乙肝", "骨折", "糖尿病"],
    "ko_illness": ["우울증", "천식", "공황장애", "당뇨", "골절", "결핵"],
    "en_illness": ["Depression", "Asthma", "ADHD", "Diabetes", "Epilepsy", "Anxiety"],
    "zh_need": ["特别困难", "一般困难", "困难", "特别困难", "一般困难", "困难"],
    "zh_sanction": ["警告", "记过", "严重警告", "留校察看", "警告", "记过"],
    "ko_sanction": ["근신", "유기정학", "견책", "근신", "제적", "근신"],
    "en_sanction": ["Probation", "Suspension", "Warning", "Probation", "Expulsion", "Reprimand"],
    "zh_job": ["教授", "副教授", "讲师", "教授", "主任医师", "讲师"],
    "zh_class": ["机械1班", "机械2班", "土木1班", "化工3班", "土木1班", "机械2班"],
    "ko_major": ["경영학과", "화학과", "사학과", "경영학과", "철학과", "수학과"],
    "prize": ["一等奖", "二等奖", "二等奖", "三等奖", "三等奖", "三等奖"],
    "room": ["101", "102", "104", "110", "112", "120"],
    "blank": [""] * 6,
}


def build_rows(columns):
    return list(zip(*(COLUMNS[name] for name in columns.split()), strict=True))


def build_table(header, columns, separator="\t"):
    """Return the lines of `header`, in which | separates cells, above the named `columns`."""
    lines = header.replace("|", separator).split("\n") if header else []
    return "\n".join([*lines, *map(separator.join, build_rows(columns))])


def get_roster(scan):
    return next((detection for detection in scan.detections if detection.kind == "roster"), None)


ROSTERS = [
    ("grades", "First|Last|Score", "rare_first rare_last score"),
    ("health", "client_first|client_last|diagnosis", "first last en_illness"),
    ("grades", "Student|Lab 1|Project", "en score score2"),
    ("grades", "성명|학과|TOEIC", "ko ko_major score"),
    ("grades", "学生|指导教师评分", "zh score"),
    ("health", "Athlete|Injury", "en en_illness"),
    ("income", "教师|税后合计", "zh money"),
    ("passwords", "담당자|ID|패스워드", "ko login password"),
    ("grades", "序号|学号|姓 名|总评成绩", "n id zh score"),
    ("grades", "學號|姓　名|期末成績", "id zh score"),
    ("grades", "学号|姓名|语文|数学", "id zh score score2"),
    ("grades", "2023级成绩单|||\n学号|姓名|材料力学|工程制图", "id zh score score2"),
    ("grades", "姓名|成绩|\n|笔试|面试", "zh score score2"),
    ("grades", "基本信息||成绩\n学号|姓名|一|二", "id zh score score2"),
    ("grades", "名次|学号|姓名|总分", "n id zh score"),
    ("grades", "xh|xm|cj", "id zh score"),
    ("grades", "学号|平时|期末", "id score score2"),
    ("grades", "학번|성 명|학과|학점", "id ko ko_major letter"),
    ("grades", "이름|중간고사|기말고사", "ko score score2"),
    ("grades", "Name|GPA", "rare gpa"),
    ("grades", "Name|Score", "en score"),
    ("grades", "Last Name|First Name|Grade", "last first letter"),
    ("grades", "student_id|full_name|final_exam", "id rare score"),
    ("grades", "", "id zh score score2"),
    ("grades", "Exam results", "en score"),
    ("health", "姓名|班级|诊断结果", "zh zh_class zh_illness"),
    ("health", "姓名|学号|休学原因", "zh id zh_illness"),
    ("health", "성명|학과|병명", "ko ko_major ko_illness"),
    ("health", "Student|Condition|Advisor", "rare en_illness en"),
    ("health", "", "ko id ko_illness"),
    ("health", "장애학생 명단\n성명|학번|학과", "ko id ko_major"),
    ("hardship", "姓名|困难等级", "zh zh_need"),
    ("hardship", "姓名|学号|认定结果", "zh id zh_need"),
    ("hardship", "家庭经济困难学生名单\n序号|姓名|班级", "n zh zh_class"),
    ("hardship", "성명|소득분위", "ko n"),
    ("hardship", "Name|Student ID|Unmet Need", "rare id money"),
    ("income", "姓名|职称|实发工资(元)", "zh zh_job money"),
    ("income", "employeeName|annualSalary", "rare money"),
    ("discipline", "姓名|学号|处分类型", "zh id zh_sanction"),
    ("discipline", "성명|학과|조치", "ko ko_major ko_sanction"),
    ("discipline", "Name|Outcome", "en en_sanction"),
    ("discipline", "Students on academic probation\nName|Email", "en mail"),
    ("birth_and_address", "姓名|出生日期|家庭住址", "zh born zh_home"),
    ("birth_and_address", "성명|생년월일|주소", "ko born ko_home"),
    ("birth_and_address", "Name|Date of Birth|Home Address", "en born en_home"),
    ("birth_and_address", "", "en born en_home"),
    ("passwords", "姓名|账号|初始密码", "zh login password"),
    ("grades", "Name|Year 1 GPA", "en gpa"),
    ("grades", "Surname|Given name|CS101|MA102", "last first score score2"),
    ("grades", "姓名|班级|总分|名次", "zh zh_class score n"),
    ("grades", "课程:高等数学|教师:王明\n学号|姓名|成绩", "id zh score"),
    ("grades", "姓名|研究方向|初试成绩", "zh courses score"),
    ("birth_and_address", "이름|생년월일|집주소|연락처", "ko born ko_home mail"),
    ("hardship", "助学金名单\n经评审小组评议,现公示如下。\n姓名|班级", "zh zh_class"),
    ("passwords", "아이디|비밀번호", "login password"),
    ("passwords", "email|password", "mail password"),
]

LOOK_ALIKES = [
    ("Name|Energy grade", "halls letter"),
    ("题名|责任者|评分", "courses zh score"),
    ("Patient|Born|Disease|Room", "en born_long_ago en_illness room"),
    ("양궁 선수권\n체육회|2026-04-17\n\n성명|점수", "ko score"),
    ("Investigator|Disease", "en en_illness"),
    ("Instructor|Mean score", "en gpa"),
    ("姓名|咨询方向", "zh zh_illness"),
    ("姓名|学号|借阅册数|入馆天数", "zh id score score2"),
    ("Name|Born|Illness", "en born_long_ago en_illness"),
    ("姓名|职称|研究方向|邮箱", "zh zh_job zh_illness mail"),
    ("姓名|擅长疾病", "zh zh_illness"),
    ("", "zh zh_job zh_illness"),
    ("Name|Research interests|Room", "en en_illness room"),
    ("学生违纪处分委员会名单\n姓名|邮箱", "zh mail"),
    ("Disciplinary panel\nName|Email", "en mail"),
    ("国家奖学金获奖名单\n学号|姓名|班级|等级", "id zh zh_class prize"),
    ("程序设计大赛结果\n姓名|得分|奖项", "zh score prize"),
    ("校运动会男子100米\n姓名|学号|成绩", "zh id sprint"),
    ("名次|姓名|成绩", "n zh sprint"),
    ("순위|성명|기록", "n ko time"),
    ("Place|Name|Team|Score", "n en things score"),
    ("Name|Grade|Time", "en year time"),
    ("课程|任课教师|教室|平均分", "courses zh room score"),
    ("期末考试安排\n学号|姓名|考场|考试时间", "id zh room time"),
    ("Name|Born|Address", "en born_long_ago en_home"),
    ("Name|Born|Died|Illness", "en born_long_ago born en_illness"),
    ("学号|姓名|成绩", "id zh_masked score"),
    ("학번|성명|징계", "id ko_masked ko_sanction"),
    ("家庭经济困难学生名单\n姓名|班级", "zh_masked zh_class"),
    ("学号|成绩", "id_masked score"),
    ("수험번호|점수", "id score"),
    ("Name|Score", "things score"),
    ("课程|成绩", "courses score"),
    ("Username|Password", "login stars"),
    ("学号|姓名|成绩", "id zh blank"),
    ("学号|姓名|班级", "id zh zh_class"),
    ("Name|Birthday|Email address", "en born mail"),
    ("Rank|Name|Score", "n en score"),
    ("Name|Swim|Score", "en time score"),
    ("Name|Areas|Email", "en en_illness mail"),
    ("姓名|考试教室|考试科目", "zh room courses"),
    ("姓名|学号|身高|体重", "zh id score score2"),
    ("성명|과목명|학점|강의실", "ko ko_major year room"),
    ("助学金评定通知\n姓名|邮箱", "zh mail"),
    ("Position|Salary|Contact", "things money en"),
]


@pytest.mark.parametrize(("category", "header", "columns"), ROSTERS)
def test_roster_is_detected_and_sample_has_no_value(scan_text, category, header, columns):
    roster = get_roster(scan_text(build_table(header, columns)))
    assert (roster.categories, len(roster.hashes)) == ((category,), 6)
    assert not any(cell in roster.sample for row in build_rows(columns) for cell in row if len(cell) > 2)


@pytest.mark.parametrize(("header", "columns"), LOOK_ALIKES)
def test_look_alike_is_not_a_roster(scan_text, header, columns):
    assert get_roster(scan_text(build_table(header, columns))) is None


ROWS = build_rows("id zh score")
RECORDS = [{"xh": number, "xm": name, "cj": int(score)} for number, name, score in ROWS]
TUPLES = [f"('{number}','{name}',{score})" for number, name, score in ROWS]
SCHEMA = """CREATE TABLE `t` (
  `a` varchar(20) COMMENT '学号',
  `b` varchar(20) COMMENT '姓名',
  `c` decimal(5,2) COMMENT '成绩',
  PRIMARY KEY (`a`)
) ENGINE=InnoDB;
"""
FILES = {
    "a.csv": build_table("学号|姓名|成绩", "id zh score", ","),
    "spaces.txt": build_table("学号|姓 名|成绩", "id zh score", " "),
    "a.md": "| Name | GPA |\n|---|---|\n" + "".join(f"| {a} | {b} |\n" for a, b in build_rows("en gpa")),
    "a.json": json.dumps({"code": 0, "data": RECORDS}, indent=2),
    "a.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "nested.json": json.dumps([{"student": {"name": n}, "scores": {"a": int(s)}} for _, n, s in ROWS]),
    "arrays.json": json.dumps([["学号", "姓名", "成绩"], *ROWS]),
    "script.html": "<html><script>var a = ["
    + ",".join(f"{{name: '{name}', score: {score}}}" for _, name, score in ROWS)
    + "]</script>",
    "mysql.sql": f"{SCHEMA}INSERT INTO `t` VALUES {','.join(TUPLES)};",
    "rows.sql": "".join(f"INSERT INTO t (xh,xm,cj) VALUES {row};\n" for row in TUPLES),
    "copy.sql": f"COPY public.t (xh, xm, cj) FROM stdin;\n{build_table('', 'id zh score')}\n\\.\n",
    "merged.html": "<html><table><tr><td colspan=3>2023"
    + "<tr><th rowspan=2>姓名<th colspan=2>成绩<tr><th>一<th>二"
    + "".join(f"<tr><td>{name}<td>{score}<td>{score}" for _, name, score in ROWS),
    "blocks.csv": "学号,姓名,成绩,,学号,姓名,成绩\n"
    + "\n".join(",".join([*a, "", *b]) for a, b in zip(ROWS[:3], ROWS[3:], strict=True)),
    "joined_cells.tsv": "学号\t姓名\t成绩\n" + "\n".join(f"{a} {b}\t{c}" for a, b, c in ROWS),
    "transposed.csv": f"姓名,{','.join(COLUMNS['zh'])}\n成绩,{','.join(COLUMNS['score'])}",
    "期末成绩.csv": build_table("", "zh score", ","),
}


def test_roster_is_detected_in_every_syntax(scanner, tmp_path):
    results = {}
    with Reader(Config(tmp_path)) as reader:
        for name, content in FILES.items():
            document = reader.read(content.encode(), parse_url("http://localhost/"), name=name)
            roster = get_roster(scanner.scan_document(document, name))
            results[name] = roster and (roster.categories, len(roster.hashes))
    assert results == dict.fromkeys(FILES, (("grades",), 6))


def test_table_continues_on_next_page(scanner):
    lines = build_table("Name|Diagnosis", "en en_illness").split("\n")
    parts = [Part("\n".join([*lines[:4], "Page 1"]), "page 1"), Part("\n".join(lines[4:]), "page 2")]
    roster = get_roster(scanner.scan_document(Document("pdf", parts=parts)))
    assert (len(roster.hashes), roster.location, roster.sample) == (6, "page 1", "name, diagnosis")


@pytest.mark.parametrize(
    ("header", "count", "severity"),
    [
        ("姓名\t学号\t成绩", 4, "low"), ("姓名\t学号\t成绩", 5, "medium"), ("姓名\t学号\t成绩", 20, "high"),
        ("姓名\t学号\t血压", 4, "medium"), ("姓名\t学号\t血压", 5, "high"),
        ("辅导员\t学号\t成绩", 20, "medium"),
    ],
)  # fmt: skip
def test_severity_depends_on_category_size_and_names(scan_text, header, count, severity):
    rows = (f"王{chr(0x6770 + n)}\t{20230001 + n}\t{95 - 2 * n}" for n in range(count))
    roster = get_roster(scan_text("\n".join([header, *rows])))
    assert (roster.severity, len(roster.hashes)) == (severity, count)


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_roster_is_found_after_another_array_of_a_long_script(scan_text, separator):
    authors = json.dumps([{"author": name, "year": 2020} for name in COLUMNS["en"]])
    filler = f"run();{separator}" * 3000
    script = f"var authors={authors};{filler}var rows={json.dumps(RECORDS, ensure_ascii=False)};"
    assert get_roster(scan_text(script)).categories == ("grades",)


def test_quoted_sql_column_name_may_contain_spaces(scan_text):
    rows = ",".join(f"('{name}',{gpa})" for name, gpa in build_rows("en gpa"))
    dump = f"CREATE TABLE `t` (`Student` text, `Cum. GPA (4.0)` real);\nINSERT INTO `t` VALUES {rows};"
    assert get_roster(scan_text(dump)).categories == ("grades",)


def test_sql_column_name_labels_its_values(scan_text):
    scan = scan_text("INSERT INTO t (a, passport_no, b) VALUES ('x', 'E48291736', 'E48291737');")
    assert {each.kind: len(each.hashes) for each in scan.detections} == {"passport": 1, "exposed_file": 1}


@pytest.mark.parametrize("first_key", ["No.", "#", "row-id", "@id", "序号/编号", ""])
def test_json_roster_is_found_whatever_its_first_key(scan_text, first_key):
    people = zip(COLUMNS["en"], COLUMNS["gpa"], strict=True)
    rows = [{first_key: index, "Student": name, "GPA": gpa} for index, (name, gpa) in enumerate(people)]
    (detection,) = scan_text(json.dumps(rows, ensure_ascii=False)).detections
    assert (detection.kind, len(detection.hashes)) == ("roster", 6)


@pytest.mark.parametrize("number", ["OKORO804127LT9JB", "NAIR9755063P99KD", "OKORO 804127 LT9JB"])
def test_british_driving_licence_requires_its_label(scan_text, number):
    assert [each.kind for each in scan_text(f"Driving licence no. {number}").detections] == ["driver_license"]
    assert not scan_text(f"Order {number}").detections
