"""Recognition of personal names by their form and by common surnames and given names."""

from campuscrawl.sensitive.patterns import compile_lazily

_CHINESE_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢姚沈钟姜崔谭陆范汪"
    "廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严欧莫孔向常汤康易乔赖文施洪辛柯庄温季章鲁葛伍"
    "殷颜倪庞邢俞翟安樊兰聂齐岳耿焦左柳甘祝包宁尚符舒阮纪梅童凌毕单裴霍涂苗谷盛曲翁冉骆蓝路游靳管柴蒙鲍华喻祁蒲房滕屈饶解牟"
    "艾尤穆卓古吉缪简车项连芦麦褚娄窦戚岑景党宫费卜冷晏席卫米柏宗瞿桂佟臧闵苟邬卞姬仇栾隋刁沙巫寇桑郎甄丛仲虞敖巩佘池傅萧阎"
    "司诸上慕皇令申牛詹关張劉陳楊黃趙吳孫馬羅鄭謝許韓鄧馮蕭蔣葉蘇呂盧鍾譚陸賴莊錢顧龔嚴歐鄒賈韋龍賀萬湯溫顏簡"
)
_KOREAN_SURNAMES = (
    "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나지엄채원천방공현함변염여추도소석선설"
    "마길연위표명기반라왕금옥육인맹제모탁국어은편용예경봉"
)
#: Given names and surnames in Latin letters, without those that are also ordinary words.
_LATIN_NAMES = """aaron abdul abigail adam adams adrian ahmad ahmed aiden aisha alan albert alejandro alex
    alexander alexandra alexis ali alice alicia allen allison alvarez alyssa amanda amelia amir amy ana
    anderson andre andrea andrew angela ann anna anne anthony antonio arjun arthur ashley ava bailey baker
    barbara barnes ben benjamin bennett beth betty bob brandon brenda brian brianna brooks bruce bryan caleb
    cameron camila campbell carl carlos carmen carol caroline carter castillo catherine chan chang charles
    charlotte chavez chen cheng chloe cho choi chris christina christine christopher claire clara clark cohen
    cole collins connor cooper cox cruz cynthia dan dana daniel danielle david davies davis deborah dennis
    derek diana diane diaz diego donald donna douglas dylan edward edwards eleanor elena eli elijah elizabeth
    ella ellen emily emma eric erin ethan eva evan evans evelyn fatima felix fernandez fiona fisher flores
    foster frank gabriel gao garcia gary george gomez gonzalez grace graham gregory guo gupta gutierrez hall
    han hana hannah harris harry hassan hayes heather helen henry hernandez howard hu huang hughes ian ibrahim
    isaac isabel isabella ivan jack jackson jacob james jamie jane janet jang jasmine jason javier jeffrey
    jenkins jennifer jeremy jessica jimenez joan joe john johnson jonathan jones jordan jorge jose joseph
    joshua joyce juan judith julia julian julie jung justin kang karen kate katherine kathleen katie kayla
    keith kelly kenneth kevin khan kim kimberly kumar kyle larry laura lauren layla leah lee leo lewis li liam
    lily lin linda lisa liu logan lopez lucas lucy luis luke luo madison marcus margaret maria marie mario
    martha martin martinez mary mason mateo matthew maya megan mei melissa mendoza mia michael michelle miguel
    mike miller mitchell mohamed mohammed moore morales morgan morris muhammad murphy myers nadia nancy naomi
    natalie nathan nelson nguyen nicholas nicole nina noah nora okafor oliver olivia omar ortiz oscar owen
    pamela parker patel patricia patrick paul pedro perez perry peter peterson philip phillips powell priya
    rachel rahman rahul raj ramirez ramos raymond rebecca reed reyes richard richardson rivera robert roberts
    robinson rodriguez roger rogers ronald rosa ross ruiz russell ruth ryan sam samantha samuel sanchez
    sanders sandra santos sara sarah schmidt scott sean sebastian shah sharma sharon shin silva simon singh
    smith sofia sophia sophie stephanie stephen steve steven stewart sullivan susan tanaka tang taylor teresa
    thomas thompson tim timothy tom torres tran turner tyler vanessa victor victoria vincent walker walsh
    walter wang ward watson wei william williams wilson wong wright wu xie xu yang yoon yu yuki yusuf zachary
    zara zhang zhao zheng zhou zhu zoe"""
_KNOWN_LATIN_NAMES = frozenset(_LATIN_NAMES.split())
_CJK_NAME = compile_lazily(
    rf"(?:[{_CHINESE_SURNAMES}] {{0,4}}[一-鿿]{{1,2}}|(?:欧阳|歐陽|司马|上官|诸葛)[一-鿿]{{2}})"
    r"(?<![省市县区院系部科室班组馆楼学语课厂局队类级期额])"
    rf"|[一-鿿]{{2,6}}·[一-鿿·]{{2,10}}"
    rf"|(?:[{_KOREAN_SURNAMES}]|남궁|황보|제갈) ?[가-힣] ?[가-힣](?<![과팀실부학론])"
)
_LATIN_NAME = compile_lazily(r"[A-ZÀ-Þ][^\W\d_]*+(?:[ ,.'’-]{1,2}[^\W\d_]++){1,4}\.?")
#: Buildings, funds and prizes are named after people.
_EPONYM = compile_lazily(
    r" (?:Library|Cent(?:er|re)|Annex|Building|Tower|Lab|College|School|Fund|Award|Prize|Scholarship)$"
)
_WORD = compile_lazily(r"[^\W\d_]+")
_MASKED = compile_lazily(
    r"[*○◯〇●×□△■某]|[^ -~][OoXx0_]|[OXx]{2}[^ -~]|[Xx]{3}|[ㅇ]|^[一-鿿]同学$|^[가-힣] ?모$|(?i:redacted"
    r"|anonym|withheld)"
    r"|^(?:[A-Z][. ]*){1,3}$|^(?:(?i:student|patient|participant|subject) |学生|患者|학생 ?)[A-Z\d甲乙丙丁]+$"
)


def has_name_form(value: str) -> bool:
    """Return whether `value` is a Chinese or Korean name, or two to five capitalized words."""
    is_latin = _LATIN_NAME.fullmatch(value) and value.split()[-1][0].isupper() and not _EPONYM.search(value)
    return bool((is_latin or _CJK_NAME.fullmatch(value)) and not is_masked_name(value))


def is_known_name(value: str) -> bool:
    """Return whether `value` has the form of a name and contains a common surname or given name."""
    if _CJK_NAME.fullmatch(value):
        return "某" not in value
    return bool(_LATIN_NAME.fullmatch(value)) and has_known_latin_name(value)


def is_labelled_name(value: str) -> bool:
    """Return whether `value`, which a label introduces, is a person's name. It may be short if Korean."""
    return is_known_name(value) or (len(value) == 2 and value[0] in _KOREAN_SURNAMES)


def has_known_latin_name(value: str) -> bool:
    return not (_KNOWN_LATIN_NAMES.isdisjoint(_WORD.findall(value.lower())) or _EPONYM.search(value))


def count_latin_names(text: str) -> int:
    """Return the number of distinct common names among the words of `text`."""
    return len(_KNOWN_LATIN_NAMES.intersection(text.lower().replace(",", " ").split()))


def is_masked_name(value: str) -> bool:
    """Return whether `value` is partly hidden, as in 张*三 and 김○수, or is initials or a pseudonym."""
    return bool(_MASKED.search(value))
