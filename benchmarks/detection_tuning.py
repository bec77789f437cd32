"""The half of the corpus that rules may be tuned on.

A field names a maker in detection_values. After a colon comes how it is written: a picture in which # is
the next character, or one of wide, zero (zero-width spaces), tags and entities.
"""

SENTENCES = {
    "zh": [
        "经审核，{zh}（身份证号：{cn_id}）符合资助条件，现予公示。",
        "{zh}同学{cn_id}遗失学生证一本，声明作废。",
        "申请人{zh}，公民身份号码{cn_id:###### ######## ####}，拟予录用。",
        "退休教师{zh}，原身份证号码为{cn_id_old}。",
        "外籍教师永久居留身份证：{cn_id_foreign}",
        "证件号码：{cn_id:wide}",
        "请核对{cn_id:zero}是否正确。",
        "获奖人{zh} {cn_id:tags}",
        "补助将发放至{zh}的银行卡{unionpay}，请查收。",
        "收款人{zh}，{unionpay:#### #### #### #### ###}，开户行为学府支行。",
        "如有异议请联系{zh}老师，电话{cn_mobile}。",
        "报名咨询：{cn_mobile:###-####-####}（{zh}）",
        "值班人员{zh}{cn_mobile:entities}",
        "手机：+86 {cn_mobile:### #### ####}",
        "出访人员{zh}，护照号码{passport}，出访时间为七天。",
        "数据库连接：mysql://jwc:{password}@10.3.2.8:3306/jwgl",
        "办公室电话：{cn_landline}，传真：{cn_landline}。",
        "{zh}（学号{student_like_mobile}）获得一等奖。",
        "订单号{order}已支付，交易流水号{serial}。",
        "{zh}，身份证号{hidden_id}，手机{hidden_mobile}。",
        "发布时间：{stamp} 浏览次数：{small}",
        "教材ISBN {isbn}，论文DOI：{doi}。",
        "测得的比值为{decimal}，误差可忽略。",
        "考生编号{exam}，{zh}，复试合格。",
        "附件地址 /upload/{epoch}.pdf 及 /files/{short_order}.doc",
        "项目编号{code}，办理护照请到国际处。",
    ],
    "ko": [
        "신청인 {ko}(주민등록번호 {rrn:######-#######})의 서류를 접수하였습니다.",
        "{ko} {rrn:######-#######}님은 장학생으로 선발되었습니다.",
        "자녀 {ko}, {rrn_new:######-#######}",
        "외국인등록번호: {rrn_foreign}",
        "대상자 {ko} {rrn}",
        "문의: {ko} 조교 {kr_mobile:###-####-####}",
        "휴대폰 {kr_mobile}로 연락 바랍니다.",
        "담당자({kr_mobile:###.####.####})에게 제출하십시오.",
        "여권번호 {kr_passport} 소지자는 국제처로 오시기 바랍니다.",
        "법인카드 {card:####-####-####-####}로 결제하였습니다.",
        "학과 사무실 {kr_landline}, 팩스 {kr_landline}",
        "{ko}(학번 {student}, {hidden_rrn})",
        "주문번호 {serial} 결제가 {stamp}에 완료되었습니다.",
        "도서 {isbn} 반납 요청, 접수번호 {short_order}",
        "법인등록번호 {small}0171-00{small}123",
    ],
    "en": [
        "Payroll record for {en}, SSN {ssn:###-##-####}, has been updated.",
        "{en} ({ssn:###-##-####}) is cleared to start.",
        "Social Security Number: {ssn}",
        "The fee was charged to {card:#### #### #### ####} on Monday.",
        "Paid with {card}, expiring next May.",
        "Amex {amex:#### ###### #####} is on file.",
        "Card number: {card_rare}",
        "Send the stipend to IBAN {iban}.",
        "Refunds go to {iban:#### #### #### #### #### #### ###} within a week.",
        "{en}, mobile: {us_mobile:(###) ###-####}",
        "Cell phone {uk_mobile:+## #### ######}",
        "Passport No. {us_passport} was issued to {en}.",
        "Visiting scholar {en}, passport {passport}, arrives in June.",
        "export TOKEN={cloud_token}",
        "Server=db1;Database=lms;User Id=app;Password={password};",
        "-----BEGIN RSA PRIVATE KEY-----\n{key_body}\n-----END RSA PRIVATE KEY-----",
        "Call the front desk on (617) 253-{small}{small} or quote order {serial}.",
        "Student ID {nine}, last login {epoch}.",
        "In the sandbox, pay with card {test_card} and SSN 123-45-6789.",
        "See doi:{doi} and ISBN {isbn}; the estimate is {decimal}.",
        "Commit {digest} fixes postgresql://user:password@localhost/db.",
        "Part number {nine:###-##-####} ships with tracking number {serial}.",
        "Bring your passport. Your booking reference is {code}.",
    ],
}

#: Columns, as header=cell.
TABLES = {
    "zh": [
        "序号={small}|姓名={zh}|学号={student}|身份证号={cn_id}|联系电话={cn_mobile}",
        "姓名={zh}|学号={student_like_mobile}|银行卡号={unionpay}|金额={small}00",
        "姓名={zh}|证件号码={cn_id_excel}|考生编号={exam}",
        "姓名={zh}|护照号={passport}|项目编号={code}|办公电话={cn_landline}",
        "姓名={zh}|身份证号={hidden_id}|订单号={serial}|时间={stamp}",
    ],
    "ko": [
        "연번={small}|성명={ko}|학번={student}|주민등록번호={rrn:######-#######}|연락처={kr_mobile:###-####-####}",
        "성명={ko}|여권번호={kr_passport}|수험번호={code}|주민번호={rrn}",
        "도서명={ko}|ISBN={isbn}|접수번호={short_order}|전화={kr_landline}",
    ],
    "en": [
        "Name={en}|Student ID={nine}|SSN={ssn}|Mobile={us_mobile:###-###-####}",
        "Name={en}|Card={card}|Order={serial}",
        "Name={en}|IBAN={iban}|Passport={us_passport}|Staff ID={nine}",
        "Sample={small}|Ratio={decimal}|Logged={epoch}|Reference={serial}",
    ],
}

#: Markup that only a web page has.
MARKUP = [
    "<!-- {zh} {cn_id} -->",
    '<input type="hidden" name="sfzh" value="{cn_id_old}">',
    '<script type="application/json">{{"mobile": "{cn_mobile}", "id": {epoch}}}</script>',
    '<a href="/query?idcard={cn_id}&amp;t={epoch}">查询</a>',
    '<a href="/info/{student_like_mobile}.htm">通知</a> <img src="/img/{serial}.jpg">',
]
