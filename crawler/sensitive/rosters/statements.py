"""What a cell says about a person, under a heading such as "reason" or under none."""

from campuscrawl.sensitive.patterns import compile_lazily

STATEMENTS = {
    "health": compile_lazily(
        # Chinese, Korean and English terms, and the suffixes that form the names of conditions.
        "抑郁|焦虑|双相|精神分裂|自[杀残伤]|癌|肿瘤|高血[压脂]|哮喘|癫痫|乙肝|脂肪肝|结[核节石]|艾滋|残疾"
        "|骨折"
        "|阳性|障碍|手术|住院|服药|失眠|惊恐|发[烧热]|流感|感冒|新冠|过敏|贫血|[损扭烫]伤|怀孕|心律|甲[亢减]"
        "|色盲|高危"
        "|[一-鿿][症炎](?![一-鿿])|(?<![母父亲因重患生大])病(?![一-鿿])|患有"
        "|우울|불안|공황|조현|조울|자살|자해|당뇨|고혈압|천식|결핵|장애(?!학생|인 ?[복지])|골절"
        "|양성(?![가-힣])|확진"
        "|수술|입원|독감|코로나|감기|발열|불면|디스크|빈혈|알레르기|임신|질환|증후군|유소견|파열|염좌"
        "|[두복요치]통|[가-힣](?:[염암]|(?<![격생분수료인검허])증|(?<![장사헌해])병)(?![가-힣])"
        r"|(?ai:\b(?:depressi|anxiety|bipolar|schizo|suicid|self-harm|adhd|ptsd|ocd\b|autis|dyslexi|diabet"
        r"|asthma"
        r"|epilep|cancer|hiv\b|disorder|disease|syndrome|pregnan|surgery|migraine|chemotherapy|crohn|panic"
        r"|concussion|fracture|sprain|injur|stroke\b|seizure|insomnia|anorexi|bulimi|addiction|substance"
        r"|hypertension|infection|influenza|flu\b|covid|pneumonia|allerg|chronic|hospitali[sz]|lupus|deaf"
        r"|psychos|trauma"
        r"|extended time|extra time|note.?taker|screen reader|wheelchair|impairment|low vision|hearing loss"
        r"|[a-z]{3,}(?:itis|a?emia|(?<!diagn)(?<!symbi)osis|algia|plegia|phobia|[hnc]oma)\b))"
    ),
    "hardship": compile_lazily(
        "(?:特[别殊]|一般|比较|经济|家庭|生活)困难|特困|贫困|低保|建档立卡|孤儿|单亲|低收入|脱贫|五保|致贫"
        "|受灾"
        "|负债"
        "|下岗|失业|无劳动能力|无(?:固定)?收入|[父母亲](?:双亡|去世|[重患]病|病故|残疾)"
        "|기초생활|수급[자권]|기초수급|차상위|한부모|(?:가계|생계|경제적?) ?(?:곤란|어려움)|저소득|\\d ?분위"
        "|실직|파산"
        "|폐업|부채"
        "|생활고|조손|소년소녀"
        r"|(?ai:\b(?:hardship|homeless|evict|low.income|(?:food|housing) insecur|pell.eligible|job loss"
        r"|lost (?:\w+ )?job|single parent|afford|rent\b|unemploy|laid off|bankrupt|debt|foster care"
        r"|care leaver|medical bills|food stamps|arrears|estranged|no income|benefits))"
    ),
    "discipline": compile_lazily(
        "警告|记过|記過|留校察看|开除|通报批评|作弊|违[纪规]|旷课|抄袭|剽窃|替考|代[考写]|伪造|打架|斗殴|酗酒"
        "|盗窃|夜不归宿|勒令|撤销学位|诫勉"
        "|[유무]기 ?정학|정학|근신|견책|제적|퇴학|경고|부정행위|표절|감봉|정직|해임|파면|강제 ?퇴[사실]|폭행"
        "|절도|성희롱|위조|대리 ?(?:시험|출석)|커닝"
        r"|(?ai:\b(?:plagiari|cheating|misconduct|expelled|expulsion|suspen(?:sion|ded)|probation\b|reprimand"
        r"|collusion|harass|vandal|(?:written|final|formal) warning|academic dishonesty|fabricat|falsif"
        r"|underage|possession|theft|assault|hazing|bullying|fighting|dismissed|unauthori[sz]ed (?:aid"
        r"|coll)))"
    ),
}
