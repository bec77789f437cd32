"""The role of a column by its heading: Chinese, Korean, English, and database column names."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from campuscrawl.sensitive.normalization import from_code_points, normalize_letters
from campuscrawl.sensitive.patterns import compile_lazily

#: The roles of the columns that identify a row's subject. A `label` may also name a thing.
IDENTIFIER_ROLES = frozenset({"name", "label", "number", "login"})

# In order of precedence, and matched against `normalize_heading`. A space is optional.
_PATTERNS = {
    # Someone other than the row's subject, or someone who is listed for a public role.
    "other_person": (
        "联系人|负责人|导师|辅导员|班主任|任课|授课|指导|监考|主讲|医生|医师|[作著编译]者|责任者|发明人|经办|审核|填表|家长|父亲"
        "|母亲|监护|教练|评委|主编|报告人|主持|咨询师|专家|嘉宾|捐赠[人者]|[院校会社室组队班]长$|主席|带头人"
        "|담당|지도|의사$|저자|작가|보호자|책임자|작성자|발표자|연사|좌장|위원|감독|상담[사원]|기부자"
        "|대표자?$"
        "|[원회총학팀소]장$|연구자",
        "(?:contact|parent|guardian|father|mother)(?: s)?(?: name| person)?$|tutor|advis[eo]r|supervisor"
        "|doctor|physician|counsell?or|author|coach|maintainer|officer|speaker|presenter|(?:approved|signed"
        "|prepared|taught|checked) by|investigator|^pi$"
        "|facilitator|laureate|chair|moderator|organi[sz]er|coordinator|director|lead(?:er)?$|judge|donor"
        "|editor|examiner|proctor|therapist|clinician|specialist|provider|expert|scientist|researcher|host"
        "|mentor|reviewer|president|founder|discoverer|creator|inventor|"
        "panell?ist|consultant",
    ),
    # The subject of a payroll or a list of accounts, but not of the marks beside them.
    "teacher": (
        "^[教老]师|교수|강사|교원",
        "instructor|teacher|lecturer|professor|^faculty(?: member| name)?$",
    ),
    "job": (
        "职称|职务|主治|科室|办公|研究(?!生)|擅长|专长|职责|门诊|出诊|负责|分工|资质|方向|领域|岗位|擅治"
        "|직위|직급|직책|연구(?!생|활동)|전문|분야|영역|진료(?:과|시간|질환)|업무|내선|자격증?$",
        "(?:job )?title$|position|office|research|specialt(?:y|ies)|speciali[sz]ation|expertise|interests?"
        "|ext|studied|treated|treats|responsibilit(?:y|ies)|areas?|duties|focus|credentials|^role$|field"
        "|helps?",
    ),
    "contest": (
        "^(?:比赛)?项目$|奖项|获奖|奖级|组别|参赛|号码布|道次|用时|队名|选手|运动员|作品|球员|队员|篮板|助攻"
        "|进球|曲目|第.[轮局]|[预决]赛|解题|罚时|泳姿|타율|안타|기록$|종목|수상|배번|선수|팀명|상격|게임"
        "|라운드|(?<!취)득점|타수|[예본결]선",
        "bib|event|^points$|plac(?:e|ing)|pos|lane|pace|medal|prize|award$|team|club|player|athlete|runner"
        "|rider|goals|wins|laps?|round|games?|heat|gymnast|swimmer|golfer|bowler|archer|diver|competitor"
        "|contestant|entrant|finalist|winner|handicap|par|rebounds|assists|solved|sport|seed|played|elo|^gp$"
        "|speller|bracket",
    ),
    "rank": ("名次|^순위$", "^rank$"),
    "death": (
        "卒|逝世|去世|忌日|[朝时年]代$|牺牲|시대$|사망|몰년|생몰|별세|순국|서거",
        "died|death|dod|reign|buried|lived|life span|dynasty|^era$|century",
    ),
    "name": (
        "姓名|^名字$|^(?:学生|考生|学员|员工|职工|患者|病人|申请|受助|当事|被?处分|违纪|受助学生)人?$"
        "|^(?:中文名|来访者|研究生|教职工|毕业生|参保人|就诊人|借款[人学]生?|实习生)$|성명|성함"
        "|(?:학생|대학원생|입사생)$"
        "|^(?:학생|환자|(?:교?직|사)원|수강생|관생|교육생|신청인|(?:대상|신청|지원|응시|내담|수혜|수검"
        "|학습)자)(?:명|이름)?$",
        "(?:student|stu|std|full|real|true|first|last|given|family|employee|emp|staff|patient|applicant"
        "|candidate|pupil|legal|recipient|kor|resident|child|client|learner|participant|member|subject|pt"
        "|[fls]) (?:name|nm)s?$"
        "|(?:student|patient|client|employee|applicant|child) (?:first|last)$"
        "|surname|forename|(?:xs)?xm|xing ming"
        "|name of (?:the )?(?:student|employee|patient|applicant|candidate)|seongmyeong"
        "|^(?:student|patient|applicant|pupil|employee|learner|advisee|trainee|examinee|staff member)$"
        "|^(?:ph d|graduate|msc) student$",
    ),
    "label": (
        "^이름|^(?:人员|对象|同学)$",
        "^(?:name|nm|first|last|user nm|person|candidate|recipient|respondent|client|resident|participant"
        "|attendee|child"
        "|member)(?: last first)?$",
    ),
    "number": (
        "学号|学籍号|工号|(?:学生|员工|职工)编号|학번|사번|교번",
        "(?:student|stu|std|employee|emp|staff|banner|matric|matriculation|roll) (?:id|no|num|number)"
        "|^(?:xh|xue hao|sno|sid|gh|hakbun|hakbeon)$",
    ),
    "password": (
        "(?:密码|口令|비밀번호|비번|패스워드|암호)(?:哈希|해시)?$",
        "(?:password|passwd|pwd|pw|passcode|passphrase|pin|access code|credential|mi ma)(?: hash| md5"
        "| plain)?$|(?:user"
        "|login) pass$"
        "|^(?:pass|mm)$",
    ),
    "login": (
        "用户名|登录名|[账帐][号户]$|邮箱|아이디|계정|이메일",
        "user (?:name|id|login)|^(?:user|login|account|uid|uname|yhm|zh)(?: id| name)?$|net id|e mail|^id$",
    ),
    "birth": (
        "出生(?!地)|生日|생년|생일|출생(?!지)",
        "birth(?! place)(?: date| day)?|d o b|born|csrq|csny|brth(?:dy)?|b day",
    ),
    "location": (
        "(?:单位|工作|学校|公司|网|ip)地?址|籍贯|出生地|(?:직장|회사|학교|홈페이지)주소",
        "(?:ip|mac|web|work|business|campus|school) address|birth place",
    ),
    "address": (
        "住址|地址|住所|居住地|现住|户[籍口]所在|주소|거주지",
        "address|addr|adres|street|residence|jtzz|jtdz|zhu zhi|di zhi|juso",
    ),
    # A heading that has a category's word, but is about something else.
    "other": (
        "身高|体重|修学分|性别|单位|项目|题目|课题|教室|房间|宿舍|科目$|方式|성별|소속|연락처|강의실|호실"
        "|제목|주제|学院"
        "|院系|专业$|班级|年级|课程(?:名称|号|代码)?$|^学分$|序号|年龄|时间|日期|电话|人数|地点"
        "|学时"
        "|编号|座位|考场|病区|病房|成立|入职|书名|标题"
        "|학과|전공$|학년|과목명?$|연번|순번|번호$|나이|일자|일시|날짜|기간|전화|인원|장소|이수학점|병원"
        "|설립|입사일|논문명|강좌명",
        "department|dept|major|school|cent(?:er|re)|phone|date|time|year|age|room|seat|credits?|count|hours"
        "|grade level|thesis|topic|height|gender|sex|id|code|^no$|url|section|^class$|licen[cs]e|rank|built"
        "|founded|opened|joined|hired",
    ),
    "scale": (
        "满分|分数线|及格线|배점|만점|기준",
        "max|maximum|possible|passing|minimum|weight|threshold|require(?:d|ment)|cut off|due",
    ),
    "discipline": (
        "处分|违纪|违规|作弊|惩处|处罚|违章|不端|学业[预警]|^预警[级等]|징계|처분|위반|부정행위|학사경고"
        "|벌점|제재|적발|비위",
        "disciplinary|discipline (?:action|type|record)|sanctions?|misconduct|violations?|offen[cs]es?"
        "|infractions?|allegations?|accused|probation|chu fen|cflx|cfyy|wjlx",
    ),
    "hardship": (
        "困难|贫困|特困|低保|建档立卡|家庭经济|减免类[别型]|致[贫困]|助学金|资助(?:等级|档次|类[型别])|欠费"
        "|逾期金额|特殊群体|缓缴"
        "|家庭(?:情况|状况)"
        "|미납|체납|분위$|취약계층|건강보험료|가정형편|소득(?:분위|구간)|지원구간|기초생활|수급|차상위|가계"
        "|저소득"
        "|경제(?:상황|사정|적)",
        "hardship|(?:financial|unmet) need|need level|efc|sai|pell|poverty|family contribution|low income"
        "|snap|food insecurity|arrears|past due|balance owed|financial (?:situation|circumstances|difficulty)"
        "|free (?:school )?meals?|kndj|pkdj|kun nan|pin kun",
    ),
    "income": (
        "收入|工资(?!卡)|薪|实发|应发|津贴|绩效$|退休金|养老金|税[前后]|소득|급여(?!계좌)|연봉|월급|기본급"
        "|실수령|실지급|지급총액|총지급"
        "|보수$|본봉|봉급|차인지급|임금|시급",
        "income|salary|wages?|(?:net|gross|base|annual|monthly|take home|total) pay|pension|(?:pay"
        "|hourly) rate|earnings|agi"
        "|compensation|gong zi|shou ru|[jsy][bf]gz|jtn?sr",
    ),
    "health": (
        "诊断|疾病|病[史情因名种症]|患病|症状|健康状[况态]|残疾|过敏|用药|心理(?:状|问题|测|评|危机|预警"
        "|健康[等状])|抑郁"
        "|焦虑|体检结[果论]|乙肝|血压|血糖|核酸|主诉|既往|异常(?:指标|项目)|视力|病理(?!学)|伤情|治疗|药物"
        "|抗体"
        "|^s[ad]s$|抗原"
        "|진단|병명|질병|질환|병력|증상|장애|건강상태|알레르기|복용|투약|상담(?:내용|사유)|우울|검진결과"
        "|혈압|혈당|심리검사|호소|과거력|기왕|상병|소견|흉부|부상(?:부위|내용|명)|처방|치료|재검|상해|항체"
        "|결핵|간염",
        "(?:diagnosis|dx|icd) code|diagnos[ie]s|medical|health (?:condition|status|issue|problem|note"
        "|concern)s?|^health$|mental health"
        "|disabilit(?:y|ies)|medications?|prescription|allerg(?:y|ies)|symptoms?|illness|disease|icd|hiv"
        "|presenting (?:issue|concern|problem)|vaccination|blood pressure|phq|gad|scl|hbs ag|hb s ag|dx"
        "|injur(?:y|ies)|impairment|chief complaint|drug (?:screen|test)|(?:tb|covid|std|sti|pcr) (?:test"
        "|result|status)|hep [abc]|bmi|cholesterol|immuni[sz]ation|psychiatric"
        "|meds|rx|^drugs?$|comorbidit(?:y|ies)|hb a 1c"
        "|zhen duan|jkzk|bing shi",
    ),
    # Marks that only a course gives.
    "course_mark": (
        "绩点|挂科|学分绩|总评|平时|期[中末]|补考|[初复笔面]试|加权|综测|综合测评|考试|학점|평점|중간|기말"
        "|과제|석차|卷面|正考|测试分|综合分|业务课|雅思|托福|[四六]级|토익|토플|텝스|필기|면접|퀴즈|수능"
        "|내신|환산점",
        "[cs]?gpa|midterm|exam|quiz|homework|hw|assignment|coursework|degree class(?:ification)?|(?:final"
        "|letter|course) (?:grade|mark)"
        "|toefl|toeic|teps|topik|ielts|hsk|gre|gmat|[ml][cs]at|^(?:sat|act)$|cet|wam|points earned|resit"
        "|retake|(?:final"
        "|overall) (?:pct|percent)"
        "|(?:ps|qm|qz|zp)cj|jd",
    ),
    "mark": (
        "成绩|分数|得分|总分|均分|考分|等第|评分|성적|점수|총점|평균",
        "scores?|marks?|grades?|z?cj|cheng ji|fen shu|jumsu",
    ),
    "subject": (
        "语文|数学|英语|物理|化学|政治|高数|代数|概率|专业课|국어|영어|수학|물리|화학",
        "maths?|mathematics|english|physics|chemistry|biology|calculus|algebra"
        "|^[a-z]{2,4} \\d{3,4}$|^test \\d",
    ),
    # A quantity that is no mark, or a topic that says nothing about the person.
    "unrelated": (
        "时长|积分|[数量率]$|金额|[单定]价|名称$|득표|금액|마일리지|포인트|[횟일권]수",
        "votes|amount|price|pages|citations|number of|^subject$|^group$|session|talk|study|theme|keywords"
        "|^cause$|desk",
    ),
    # A part or the sum of a course's assessment, if the people are students.
    "assessment": (
        "作业|实验|理论|技能|操作|答辩|测验|听力|阅读|写作|口语|合计|外国?语|출석|[레리]포트|프로젝트|실습"
        "|실기|발표"
        "|시험|합계|최종|필수|듣기|읽기|쓰기|말하기",
        "lab|project|paper|essay|test|dissertation|practical|oral|written|theory|participation|reading"
        "|writing|listening|speaking|total|overall|average|avg|percent(?:age)?|pct|pset|final|attempt",
    ),
    # A heading that leaves the category to the values.
    "note": (
        "备注|原因|事由|理由|情况|说明|类[型别]|结[果论]|状态|等级|处理|意见|问题|行为|事实|给予|描述|表现"
        "|판정|행위|문제|사항|처치|비고|사유|내용|구분|유형"
        "|결과|상태|특이|조치|등급",
        "notes?|remarks?|comments?|reasons?|status|standing|type|category|outcome|results?|details?"
        "|incident|action"
        "|conditions?|accommodations?|circumstances|decision|issue|penalty|charges?|findings?|bz"
        "|grounds|complaint|verdict|concerns?|needs?|treatment|description|situation|behaviou?r"
        "|classification",
    ),
}
_GIVEN_ROLES = frozenset({"mark", "course_mark", "income", "health"})
_WORD_BOUNDARY = compile_lazily(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)")
_CJK_SPACE = compile_lazily(r"(?<=[^ -~]) (?=[^ -~])")
_PARENTHESES = compile_lazily(r"(?<=.)\([^()]*\)")
_MAX_HEADING_LENGTH = 60
_MAX_HEADING_WORDS = 6


class Heading(NamedTuple):
    """A column's role, which is "" if unknown, and the word that shows it."""

    role: str = ""
    #: Always a match of a fixed pattern, so a data row that is mistaken for a header discloses nothing.
    word: str = ""


def normalize_heading(text: str) -> str:
    """Return the words of `text` in lowercase and simplified characters, with no space between CJK ones."""
    letters = from_code_points(normalize_letters(_WORD_BOUNDARY.sub(" ", text)))
    return _CJK_SPACE.sub("", " ".join(letters.replace("\0", " ").split()))


@cache
def _compile_patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (role, re.compile(f"{cjk}|(?<![a-z])(?:{latin.replace(' ', ' ?')})(?![a-z])"))
        for role, (cjk, latin) in _PATTERNS.items()
    ]


def _match_role(words: str) -> Heading:
    matches = [(role, match) for role, pattern in _compile_patterns() if (match := pattern.search(words))]
    if not matches:
        return Heading()
    role, match = matches[0]
    if role == "other" and len(matches) > 1 and matches[1][0] != "note":
        # The last noun decides: "exam room" is a room, and "year 1 GPA" is a mark.
        role, match = max(matches[1::-1], key=lambda each: each[1].end())
    elif role in ("other_person", "teacher") and match.end() < len(words):
        # A "supervisor's mark" is the subject's.
        heads = (each for each in matches if each[0] in _GIVEN_ROLES and each[1].end() == len(words))
        role, match = next(heads, matches[0])
    return Heading(role, match[0])


@lru_cache(maxsize=8192)
def classify_heading(heading: str) -> Heading:
    """Return the role of the lowest tier of `heading` that has one."""
    found = Heading()
    for tier in heading.split("\n"):
        words = normalize_heading(_PARENTHESES.sub("", tier)) if len(tier) <= _MAX_HEADING_LENGTH else ""
        if not words or words.count(" ") >= _MAX_HEADING_WORDS:
            continue
        own = _match_role(words)
        if own.role == "job" and words.endswith(("姓名", "성명")):
            own = Heading("name", words[-2:])
        # A "name" under "student" is a person's, and one under "advisor" is another person's.
        is_vague = found.role in ("label", "note") and own.role not in ("", "other")
        if not found.role or is_vague:
            found = own
    return found
