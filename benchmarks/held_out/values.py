"""Made-up values, and the expansion of the templates' `«field»` references."""

import base64
import random
import re
import string
from pathlib import Path

LANGUAGES = ("zh", "ko", "en")
#: Each field's alternatives, separated by "~", in the order of `LANGUAGES`.
WORDS = {
    "family_name": (
        "王~李~张~陈~朱~林~高~郑~唐~冯~董~萧~程~曹~袁~邓~许~傅~沈~曾~彭~吕~苏~卢~蒋~蔡~魏~叶",
        "김~김~이~이~박~최~정~안~전~홍~유~고~문~양~손~배~백~허~남~노~하~곽~성~차",
        "Abbott~Alvarez~Chaudhry~Donnelly~Eriksen~Fitzgerald~Greene~Hoang~Ibrahim~Jensen~Kaplan~Lindqvist~"
        "McAllister~Novak~O'Rourke~Pruitt~Quintero~Robinson~Sutherland~Thompson~Underwood~Whitaker~Young",
    ),
    "given_name": (
        "梓萱~一鸣~佳慧~泽宇~若曦~建军~丽娟~晨阳~诗涵~国栋~雪梅~天佑~文昊~春华~可馨~明轩~敏~涛~倩~鹏~洁~凯",
        "지우~태윤~소희~준영~채원~동현~은비~승호~가영~시우~혜린~상욱~나래~기범~보람~우진~정숙~경수~아름~찬",
        "Abigail~Andre~Beatrice~Caleb~Deepa~Elliot~Fatima~Gareth~Imogen~Jamal~Kirsten~Luis~Megan~Nikhil~"
        "Olivia~Patrick~Rosa~Simon~Tessa~Victor~Wendy~Zachary",
    ),
    "department": (
        "材料学院~土木建筑学院~新闻传播学院~数学与统计学院~药学院~自动化学院~马克思主义学院",
        "행정학과~전자공학과~식품영양학과~사회복지학과~화학공학과~일어일문학과~산업디자인학과",
        "Geography~Linguistics~Mathematics~Public Policy~Music~Computer Science~Earth Sciences",
    ),
    "course": (
        "线性代数~概率论~模拟电子技术~有机化学~理论力学~管理学原理",
        "선형대수~일반화학~행정법~회로이론~글쓰기와 토론~경제원론",
        "Linear Algebra~Microeconomics~Genetics~World Literature~Thermodynamics",
    ),
    "class": ("材料240«1..4»~土木230«1..4»~药学250«1..3»", "«1..4»반", "Section «1..9»"),
    "company": (
        "江州«启衡~云岫~澄川»«科技~建设~仪器»有限公司",
        "(주)«해오름~미르~온새미»«정밀~전력~시스템»",
        "«Larkfield~Tidewell» «Systems~Instruments» Ltd",
    ),
    "bank": (
        "工商银行~中国农业银行~中国建设银行~交通银行~江州农商银行",
        "하나은행~기업은행~NH농협은행~KB국민~신한~카카오뱅크",
        "Lakeshore Bank~Citizens Bank~US Bank~Northmoor Credit Union",
    ),
    "address": (
        "湖北省黄冈市浠水县望溪镇石桥村«1..9»组«1..60»号~安徽省芜湖市镜湖区棠梅路«2..180»号«1..6»单元«1..9»02~"
        "成都市金牛区锦汇花园«1..20»栋«1..18»01室~山西省运城市盐湖区槐东巷«2..90»号",
        "대전광역시 서구 은빛로 «3..180», «101..112»동 «2..15»03호~충청북도 청주시 흥덕구 가람길 «2..70»~"
        "인천 부평구 들꽃로«3..60»번길 «1..30» 한솔빌라 «2..4»01호~전남 순천시 해룡면 달빛길 «2..90»-«1..9»",
        "«12..3900» Tamarack Ct, Duluth, MN 558«#2»~«12..990» Larkspur Drive, Boise, ID 837«#2»~"
        "«12..990» N Quarry Ave #«2..30», Peoria, IL 616«#2»~«2..90» Fenwick Close, Leeds LS«6..17» 4QT",
    ),
    "sex": ("男~女", "남~여", "Male~Female"),
    "date": ("2026-«01..12»-«01..28»", "2026.«01..12».«01..28»", "«1..12»/«1..28»/2026"),
    "birth_date": (
        "«1994..2006»/«1..12»/«1..28»",
        "«1968..2004»-«01..12»-«01..28»",
        "«01..12»/«01..28»/«1999..2008»",
    ),
    "student_id": ("«2022..2025»«#6»", "«2020..2025»«#4»", "S«#7»"),
    "passport": ("E«A~C~H~K»«#7»~E«#8»", "M«#3»«A~D~R»«#4»~M«#8»", "«5..6»«#8»~A«#8»"),
    "mobile": ("1«37~39~52~58~77~86~89»«#8»", "010-«2100..9799»-«#4»", "(218) 555-01«#2»"),
    "driver_license": (
        "«cn_id»",
        "«11..26»-«08..24»-«#6»-«#2»",
        "«C~E~N»«#7»~«G~K~W»«#3»-«#4»-«#4»~«2..4»«#7»",
    ),
    "news": (
        "«date»，«department»«name»老师主持了«course»教学研讨，«12..90»名教师参加。~"
        "«name»、«name»带队走访«company»，商定«2..30»个实习岗位。~"
        "«course»公开课改在博学楼«101..520»举行，由«name»主讲。",
        "«date» «department» «name» 교수가 «course» 특강을 열어 «12..90»명이 참석했다.~"
        "«name», «name» 연구팀이 «company» 관계자와 공동 과제 «2..9»건을 논의했다.~"
        "«course» 보강은 창의관 «101..520»호에서 «name» 교수가 진행한다.",
        "On «date», «name» of «department» led a workshop on «course» for «12..90» teachers.~"
        "«name» and «name» visited «company» to arrange «2..30» placements.~"
        "The open lecture on «course» by «name» moves to room «101..520».",
    ),
}
#: Fields that are the same in every language.
PATTERNS = {
    "password": "«@11»~«Jzdx~Haneul~Nmu~Lib»«@~#~!»«2016..2026»«@1»~«login»«!!~@~_»«#3»~"
    "«Otter~Granite~Violet»«Lamp~River~Kite»«#2»!~«@6».«@9»~«qwer~zxcv~asdf»«#4»«!~*»",
    "bcrypt": "$2«a~b~y»$12$«@53»",
    "argon2": "$argon2id$v=19$m=65536,t=3,p=4$«@22»$«@43»",
    "us_ssn": "«201..649»-«10..97»-«1002..9897»",
    "uk_license": "«GREEN~NOVAK~YOUNG~PRUIT»«7..9»«01..12»«10..28»«#1»«A~J~R»9«8..9»«AB~KT~MW»",
    "mysql_header": "-- MySQL dump 10.13  Distrib 8.0.«21..40», for Win64 (x86_64)\n--\n"
    "-- Host: localhost    Database: «login»\n-- Server version\t8.0.36\n\n"
    "/*!40103 SET TIME_ZONE='+00:00' */;\n/*!40014 SET UNIQUE_CHECKS=0 */;\n\n",
    "postgresql_header": "--\n-- PostgreSQL database dump\n--\n\n"
    "-- Dumped by pg_dump version «12..16».«1..9»\n\nSET lock_timeout = 0;\nSET row_security = off;\n\n",
}
#: The Chinese numbers are passbook accounts, which no card issuer's prefix begins.
ACCOUNT_PATTERNS = {
    "zh": "0200«#15»~1702«#15»~17«#15»~2«#11»",
    "ko": "«100..899»-910«#3»-«#5»~«100..899»-«#6»-01-01«#1»~3333-«01..29»-«#7»~352-«#4»-«#4»-«#1»3~110«#9»",
    "en": "«2..9»«#9»~00«#10»~«2..9»«#10»",
}
PROVINCE_CODES = ["421125", "340202", "510106", "140802", "130102", "350203", "610113", "230103"]


def read_templates(name: str, field_count: int) -> list[list[str]]:
    """Return the `field_count` fields of each line of templates/`name`.txt; the last may contain "|"."""
    lines = (Path(__file__).parent / "templates" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [
        line.replace("¶", "\n").replace("⇥", "\t").split("|", field_count - 1)
        for line in lines
        if line and not line.startswith("#")
    ]


def append_luhn_digit(digits: str) -> str:
    products = (int(digit) * (2 - index % 2) for index, digit in enumerate(reversed(digits)))
    return digits + str(-sum(product // 10 + product % 10 for product in products) % 10)


class ValueGenerator:
    """Expands `«field»`, `«a~b»`, `«low..high»`, and n digits, alphanumerics or hex: `«#n»`, `«@n»`, `«%n»`.

    `variables` gives further fields a fixed value.
    """

    def __init__(self, rng: random.Random, language: str):
        self.rng = rng
        self.language = language
        self.variables: dict[str, str] = {}

    def expand_template(self, template: str) -> str:
        return re.sub("«(.+?)»", lambda match: self.generate_value(match[1]), template)

    def choose_alternative(self, alternatives: str) -> str:
        return self.rng.choice(self.expand_template(alternatives).split("~"))

    def generate_rows(self, specification: str, record_count: int) -> list[list[str]]:
        """Return the header and `record_count` rows for `specification`, which is "header=cell;..."."""
        columns = dict(column.split("=", 1) for column in specification.split(";"))
        records = [[self.choose_alternative(cell) for cell in columns.values()] for _ in range(record_count)]
        return [list(columns), *records]

    def generate_value(self, field: str) -> str:
        alphabets = {"#": string.digits, "@": string.ascii_letters + string.digits, "%": "0123456789abcdef"}
        if "~" in field:
            return self.rng.choice(field.split("~"))
        if field[0] in alphabets:
            return "".join(self.rng.choices(alphabets[field[0]], k=int(field[1:])))
        if ".." in field:
            low, high = field.split("..")
            return str(self.rng.randint(int(low), int(high))).zfill(len(low))
        if field in self.variables:
            return self.variables[field]
        if field in WORDS:
            return self.choose_alternative(WORDS[field][LANGUAGES.index(self.language)])
        if field in PATTERNS:
            return self.choose_alternative(PATTERNS[field])
        return getattr(self, f"generate_{field}")()

    def generate_name(self) -> str:
        is_english = self.language == "en"
        return self.expand_template(
            "«given_name» «family_name»" if is_english else "«family_name»«given_name»"
        )

    def generate_inverted_name(self) -> str:
        return self.expand_template("«family_name», «given_name»")

    def generate_masked_name(self) -> str:
        name = self.generate_name()
        if self.language == "en":
            return " ".join(part[0] + "*" * (len(part) - 1) for part in name.split())
        return name[0] + ("*" + name[2:] if self.language == "ko" else "*" * (len(name) - 1))

    def generate_login(self) -> str:
        return "".join(self.rng.choices(string.ascii_lowercase, k=4)) + self.generate_value("#3")

    def generate_domain(self) -> str:
        return self.expand_template("«webstat~quickcdn~jslib~cloudpage~tagsrv~infohub»-«login».example")

    def generate_mysql_hash(self) -> str:
        return self.generate_value("%40").upper()

    def generate_pbkdf2(self) -> str:
        digest = base64.b64encode(self.rng.randbytes(32)).decode()
        return self.expand_template("pbkdf2_sha256$600000$«@22»$") + digest

    def generate_cn_id(self) -> str:
        digits = self.rng.choice(PROVINCE_CODES) + self.expand_template("«1975..2005»«01..12»«01..28»«#3»")
        total = sum(int(digit) * 2 ** (17 - index) for index, digit in enumerate(digits))
        return digits + "10X98765432"[total % 11]

    def generate_kr_rrn(self) -> str:
        digits = self.expand_template("«70..99»«01..12»«01..28»«1..2»«00..89»«#2»«1..3»")
        total = sum(int(digit) * int(weight) for digit, weight in zip(digits, "234567892345", strict=True))
        return f"{digits[:6]}-{digits[6:]}{(11 - total % 11) % 10}"

    def generate_card(self) -> str:
        digits = append_luhn_digit(self.choose_alternative("«414~492~448~535~552»«#12»"))
        return self.rng.choice([" ", "-", ""]).join(re.findall("....", digits))

    def generate_routing_number(self) -> str:
        digits = self.expand_template("0«1..9»«#6»")
        total = sum(int(digit) * int(weight) for digit, weight in zip(digits, "37137137", strict=True))
        return digits + str(-total % 10)

    def generate_iban(self) -> str:
        account = self.expand_template("«300..799»«#15»")
        iban = f"DE{98 - int(account + '131400') % 97:02}{account}"
        return " ".join(re.findall(".{1,4}", iban))

    def generate_bank_account(self) -> str:
        """Return an account number that fails the Luhn check, so that it cannot be a card number."""
        while True:
            account = self.choose_alternative(ACCOUNT_PATTERNS[self.language])
            digits = account.replace("-", "")
            if append_luhn_digit(digits[:-1]) != digits:
                return account
