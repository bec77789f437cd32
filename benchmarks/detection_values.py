"""Generate synthetic sensitive values and decoys that resemble them. Shares no code with the detectors."""

import base64
import random
import string
from datetime import date, datetime, timedelta

ALPHANUMERIC = string.ascii_letters + string.digits
AREAS = "110108 120104 310110 320102 330106 370202 410105 420111 440106 510107 610113 620102 650104 830000"


def append_luhn_digit(body: str) -> str:
    total = sum(sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(reversed(body)))
    return body + str(-total % 10)


def append_cn_check_digit(body: str) -> str:
    check = (1 - 2 * int(body, 13)) % 11
    return body + ("X" if check == 10 else str(check))


def append_kr_check_digit(body: str) -> str:
    return body + str((11 - sum(int(d) * (2 + i % 8) for i, d in enumerate(body)) % 11) % 10)


class ValueGenerator(random.Random):
    """Generator of template field values. A field listed in `KINDS` is a leak; any other is a decoy."""

    def generate_digits(self, count: int) -> str:
        return "".join(self.choices(string.digits, k=count))

    def generate_token(self, count: int, alphabet: str = ALPHANUMERIC) -> str:
        return "".join(self.choices(alphabet, k=count))

    def choose_word(self, words: str) -> str:
        return self.choice(words.split())

    def generate_birth_date(self, first: int = 1950, years: int = 57) -> date:
        return date(first, 1, 1) + timedelta(self.randrange(365 * years))

    def generate_datetime(self) -> datetime:
        return datetime(2015, 1, 1) + timedelta(seconds=self.randrange(11 * 365 * 86400))

    # Leaks

    def generate_cn_id(self) -> str:
        return append_cn_check_digit(
            f"{self.choose_word(AREAS)}{self.generate_birth_date():%Y%m%d}{self.generate_digits(3)}"
        )

    def generate_cn_id_foreign(self) -> str:
        prefix = f"9{self.choose_word('11 31 44')}{self.choose_word('840 410 276')}"
        return append_cn_check_digit(f"{prefix}{self.generate_birth_date():%Y%m%d}{self.generate_digits(3)}")

    def generate_cn_id_old(self) -> str:
        return (
            f"{self.choose_word(AREAS)}{self.generate_birth_date(1940, 40):%y%m%d}{self.generate_digits(3)}"
        )

    def generate_cn_id_excel(self) -> str:
        return self.generate_cn_id()[:15] + "000"

    def generate_rrn(self) -> str:
        birth_date = self.generate_birth_date()
        sex_digit = self.choose_word("1 2" if birth_date.year < 2000 else "3 4")
        return append_kr_check_digit(f"{birth_date:%y%m%d}{sex_digit}{self.generate_digits(5)}")

    def generate_rrn_new(self) -> str:
        return f"{self.generate_birth_date(2021, 4):%y%m%d}{self.choose_word('3 4')}{self.generate_digits(6)}"

    def generate_rrn_foreign(self) -> str:
        return (
            f"{self.generate_birth_date(1970, 29):%y%m%d}{self.choose_word('5 6')}{self.generate_digits(6)}"
        )

    def generate_ssn(self) -> str:
        return f"{self.randint(1, 665):03}{self.randint(1, 99):02}{self.randint(1, 9999):04}"

    def generate_card(self) -> str:
        start = self.choose_word("4 4 51 53 55 2221 2650 3528 3566 6011 65 6225 6259")
        return append_luhn_digit(start + self.generate_digits(15 - len(start)))

    def generate_unionpay(self) -> str:
        return append_luhn_digit(self.choose_word("622202 621700 622848 621661") + self.generate_digits(12))

    def generate_amex(self) -> str:
        return append_luhn_digit(self.choose_word("34 37") + self.generate_digits(12))

    def generate_card_rare(self) -> str:
        start, length = self.choice(
            [("36", 14), ("305", 14), ("4", 13), ("2131", 15), ("5018", 12), ("6759", 18)]
        )
        return append_luhn_digit(start + self.generate_digits(length - len(start) - 1))

    def generate_iban(self) -> str:
        country, bank, count = self.choice(
            [("DE", "", 18), ("GB", "BARC", 14), ("NL", "INGB", 10), ("FR", "", 23)]
        )
        account = bank + self.generate_digits(count)
        number = int("".join(str(int(c, 36)) for c in f"{account}{country}00"))
        return f"{country}{98 - number % 97:02}{account}"

    def generate_cn_mobile(self) -> str:
        return self.choose_word(
            "130 135 139 147 150 158 166 173 177 181 186 189 191 199"
        ) + self.generate_digits(8)

    def generate_kr_mobile(self) -> str:
        return f"010{self.randint(2000, 9999)}{self.generate_digits(4)}"

    def generate_us_mobile(self) -> str:
        return f"{self.choose_word('617 415 312 919')}{self.randint(600, 999)}{self.generate_digits(4)}"

    def generate_uk_mobile(self) -> str:
        return "447" + self.generate_digits(9)

    def generate_passport(self) -> str:
        return self.choice(
            ["E" + self.generate_digits(8), "G" + self.generate_digits(8), "EJ" + self.generate_digits(7)]
        )

    def generate_kr_passport(self) -> str:
        return self.choice(
            [
                "M" + self.generate_digits(8),
                f"M{self.generate_digits(3)}{self.choose_word('A K W')}{self.generate_digits(4)}",
            ]
        )

    def generate_us_passport(self) -> str:
        return "5" + self.generate_digits(8)

    def generate_cloud_token(self) -> str:
        aws = "AKIA" + self.generate_token(16, string.ascii_uppercase + "234567")
        return self.choice(
            [
                aws,
                "ghp_" + self.generate_token(36),
                "AIza" + self.generate_token(35),
                "LTAI" + self.generate_token(20),
            ]
        )

    def generate_password(self) -> str:
        return self.generate_token(6) + self.choose_word("! _ 7 - ^") + self.generate_token(4)

    def generate_key_body(self) -> str:
        return base64.b64encode(self.randbytes(144)).decode()

    # Decoys

    def generate_zh(self) -> str:
        return self.choice("赵钱孙李周吴郑王冯陈") + self.generate_token(
            self.randint(1, 2), "伟芳敏静磊洋艳勇杰娟涛明"
        )

    def generate_ko(self) -> str:
        return self.choice("김이박최정강조윤") + self.generate_token(2, "민서준지현우영수하은")

    def generate_en(self) -> str:
        return " ".join(
            map(self.choose_word, ("Ada Ben Cleo Dev Elif Finn", "Marsh Okoro Pruitt Quill Rao Stone"))
        )

    def generate_small(self) -> str:
        return str(self.randint(1, 99))

    def generate_student(self) -> str:
        return f"20{self.randint(15, 25)}{self.generate_digits(6)}"

    def generate_student_like_mobile(self) -> str:
        return f"{self.choose_word('17 18 19')}30{self.generate_digits(7)}"

    def generate_nine(self) -> str:
        return "8" + self.generate_digits(8)

    def generate_exam(self) -> str:
        return f"10{self.generate_digits(13)}"

    def generate_order(self) -> str:
        return f"{self.generate_datetime():%Y%m%d%H%M%S}{self.generate_digits(4)}"

    def generate_short_order(self) -> str:
        return f"{self.generate_datetime():%y%m%d%H%M%S}{self.generate_digits(4)}"

    def generate_serial(self) -> str:
        return self.choose_word("4 5 62") + self.generate_digits(15)[: self.choice([14, 15])]

    def generate_stamp(self) -> str:
        return f"{self.generate_datetime():%Y-%m-%d %H:%M:%S}"

    def generate_epoch(self) -> str:
        return str(self.randint(1_420_000_000_000, 1_790_000_000_000))

    def generate_isbn(self) -> str:
        return f"978{self.choose_word('7 89 0')}{self.generate_digits(9)}"[:13]

    def generate_doi(self) -> str:
        registrant = self.randint(1000, 9999)
        return f"10.{registrant}/{self.choose_word('j.cell. s41586- 0 1')}{self.generate_digits(10)}"

    def generate_decimal(self) -> str:
        return f"{self.randint(0, 140)}.{self.generate_digits(self.choice([11, 13, 15, 16]))}"

    def generate_cn_landline(self) -> str:
        area_code = self.choose_word("010 021 025 0571 0755")
        return f"{area_code}-{self.choose_word('5 6 8')}{self.generate_digits(7)}"

    def generate_kr_landline(self) -> str:
        return f"{self.choose_word('02 031 042 051 070')}-{self.randint(200, 4999)}-{self.generate_digits(4)}"

    def generate_hidden_id(self) -> str:
        return f"{self.choose_word(AREAS)}********{self.generate_digits(4)}"

    def generate_hidden_rrn(self) -> str:
        return f"{self.generate_birth_date():%y%m%d}-{self.choose_word('1 2')}******"

    def generate_hidden_mobile(self) -> str:
        return f"{self.choose_word('138 010')}****{self.generate_digits(4)}"

    def generate_test_card(self) -> str:
        return self.choose_word(
            "4111111111111111 4242424242424242 5555555555554444 378282246310005 5105105105105100"
        )

    def generate_digest(self) -> str:
        return self.randbytes(20).hex()

    def generate_code(self) -> str:
        return self.choose_word("G E M S") + self.generate_digits(8)


KINDS = {
    name: kind
    for kind, names in {
        "cn_id": "cn_id cn_id_foreign cn_id_old cn_id_excel",
        "kr_rrn": "rrn rrn_new rrn_foreign",
        "us_ssn": "ssn",
        "card": "card unionpay amex card_rare",
        "iban": "iban",
        "mobile": "cn_mobile kr_mobile us_mobile uk_mobile",
        "passport": "passport kr_passport us_passport",
        "secret": "cloud_token password key_body",
    }.items()
    for name in names.split()
}
#: The fields for names and row numbers, which resemble no sensitive value and are not counted as decoys.
FILLERS = ("zh", "ko", "en", "small")
