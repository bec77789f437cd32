"""Passwords in configuration, password hashes and exposed files. Every credential is made up."""

import io
import sqlite3
import zipfile

import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.urls import parse_url

BCRYPT = "$2y$10$" + "Qw3rT9yUi0pAs7dFg5hJk2LzXc8vBn1mQa4sWd6eRf.tGy/hUjIkO"
MD5 = "7c6a180b36896a0a8c02787eeafb0e4c"
SETTINGS = [
    "<?php\ndefine('DB_NAME', 'portal');\ndefine( 'DB_PASSWORD', '@' );",
    'define("DB_PASS","@");',
    "APP_ENV=production\nDB_PASSWORD=@\n",
    'export MAIL_PASSWORD="@"',
    "set ORACLE_PWD=@",
    "production:\n  adapter: mysql2\n  password: @\n  pool: 5",
    "services:\n  db:\n    environment:\n      - MYSQL_ROOT_PASSWORD=@",
    "spring.datasource.password=@",
    "jdbc.password = @  # rotated in May",
    "[client]\nuser = backup\npassword = @",
    '[smtp]\nhost = "mail.example.edu"\npassword = "@"',
    '{"db":{"host":"10.0.0.5","user":"app","password":"@"}}',
    '{\n  "smtpPassword": "@",\n  "retries": 3\n}',
    "DATABASES = {\n  'default': {\n    'HOST': 'db.example.edu',\n    'PASSWORD': '@',\n  }\n}",
    "$CFG->dbpass    = '@';",
    "$db['default']['password'] = '@';",
    "$cfg_dbpwd = '@';",
    "class JConfig {\n\tpublic $host = 'localhost';\n\tpublic $password = '@';\n}",
    "return [\n  'hostname' => 'db',\n  'password' => '@',\n];",
    '$servername = "db";\n$username = "app";\n$password = "@";',
    'env:\n  - name: MYSQL_PASSWORD\n    value: "@"',
    '$link = mysqli_connect("db", "app", "@", "portal");',
    'private static final String DB_PASSWORD = "@";',
    "<datasource>\n<host>db</host>\n<password>@</password>\n</datasource>",
    '<add key="SmtpPassword" value="@" />',
    '<property name="hibernate.connection.password">@</property>',
    "<property><name>db.password</name><value>@</value></property>",
    '<Resource name="jdbc/x" username="app"\n   password="@" url="jdbc:mysql://db/x"/>',
    '<add name="x" connectionString="Data Source=db;User ID=sa;Password=@;" />',
    "port 6379\nrequirepass @",
    "binddn cn=reader\nbindpw @",
    'APP_NAME="Example University"\n# The server, e.g. localhost\nDB_HOST=db\nDB_PASSWORD=@',
    "machine ftp.example.edu login deploy password @",
    '<user username="manager" password="@" roles="manager-gui"/>',
    "datacenter.user=ops\ndatacenter.password=@",
    "# 数据库配置\ndb.pwd=@",
]
PASSWORDS = ["Zx81kq!Tm", "k7vq2m9xw4", "Lantern@2024", "qL#8v$Rn2^w", "hTqRwZxPmKvB", "Admin_9012"]
OTHER_SECRETS = [
    ("SECRET_KEY = '@'", "k2j^9x!v7m#q4w8z(p1n5r3t6y0u-b=c"),
    ("APP_KEY=@", "base64:Jx8mQ2vL9pT4wR7yN1cK5hB3dF6gS0aZ8eU2iO4qW7s="),
    ("wechat.appSecret=@", MD5),
    ("DB_HOST=db\nDB_PASSWORD=@", "20190417"),
    ("INSERT INTO `users` VALUES (1,'mara','@');", BCRYPT),
    ("COPY public.account (id, login, password) FROM stdin;\n1\tmara\t@\n\\.", MD5),
    ("CREATE TABLE `a` (\n `id` int,\n `user_pass` char(32)\n);\nINSERT INTO `a` VALUES (1,'@');", MD5),
    ('{"Main": "Host=db;Database=app;Password=@"}', "Kq7ta.Wz92x"),
    ("mysqldump --user=app --password=@ app", "hTqRwZxPmKvB"),
    ("insert  into `a`(`uid`,`pwd`) values (1,'@');", MD5),
    ("mara:@", "$apr1$h7Kq2mVx$Zp4wR9tYb3nL6cJ8dF1gS0"),
    (
        '[{"login": "mara", "password": "@"}]',
        "pbkdf2_sha256$600000$h7Kq2mVx$Zp4wR9tYb3nL6cJ8dF1gS0aZ8eU2iO4q=",
    ),
]
PLACEHOLDERS = [
    "${DB_PASSWORD}", "{{ vault_password }}", "#{u.password}", "<%=password%>", "%(password)s", "$DB_PASS",
    "password_here", "your-password", "changeme", "ChangeMe123!", "********", "xxxxxxxx", "s3cr3t", "secret",
    "mypassword1", "<password>", "YOUR_DB_PASSWORD", "@db.password@", "REPLACE_ME", "",
    "%env(resolve:DB_PASSWORD)%",
]  # fmt: skip
NOT_SECRETS = [
    "login.password=Password\nlogin.host=Server",
    '{"host": "服务器", "password": "密码"}',
    '{"server": "Server", "password": "Passwort", "db_password": "Database password (min. 8)"}',
    "connect(host=host, password=password1, port=port)",
    "self.host = host\nself.password = config.db_password",
    "host = args.host\ndb_password = os.environ['DB_PASSWORD']",
    "$host = $_POST['host'];\n$password = $_POST['password'];",
    "Server: wifi.example.edu\nUsername: visitor\nPassword: Campus2024!",
    "wifi_password: Campus2024!",
    "db_password_file: /run/secrets/db1\npassword_min_length: 123456",
    "def test_login():\n    db_password = 'Zx81kq!Tm'",
    "For example:\n\nDB_HOST=db\nDB_PASSWORD=Zx81kq!Tm",
    "RFC 7617, section 2:\nhttps://aladdin:Zx81kq@www.example.com/",
    f"The function returns a string, for example:\n'hash' => '{BCRYPT}'",
    f"CREATE TABLE files (id int, checksum char(32));\nINSERT INTO files VALUES (1,'{MD5}');",
    "socketserver: 3.0-\nspwd: 3.0-3.12",
    'options = {"user": self.DB_USER, "db_passwd": self.DB_PASS2}',
    '$host = "db";\n$userpwd = "$user:$current";',
    "amqp://guest:guest@localhost/ and https://abc:123@example.com/",
    "self.host = host\nself.p4passwd = p4passwd",
    "def connect(host=None,\n            password=None):",
    "irc://user:pass@irc.server/@channel",
    "# Sample configuration\nDB_HOST=db\nDB_PASSWORD=Zx81kq!Tm",
    "parse://AppID:MasterKey@api.parse.test",
    "[filter]\nlow_pass = 800kHz",
    "bypass = 'Route66!'\ncompass: NE45deg\nhost: a",
]


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_password_is_detected_in_each_syntax_unless_it_is_a_placeholder(scanner, scan_text, setting):
    for password in PASSWORDS:
        scan = scan_text(setting.replace("@", password))
        hashes = [detection.hashes for detection in scan.detections if detection.kind == "secret"]
        assert hashes == [(scanner.hash_value(password),)], password
        assert password not in repr(scan)
    for placeholder in PLACEHOLDERS:
        assert not scan_text(setting.replace("@", placeholder)).detections, placeholder


@pytest.mark.parametrize(("template", "value"), OTHER_SECRETS)
def test_keys_and_hashes_are_detected(scanner, scan_text, template, value):
    scan = scan_text(template.replace("@", value))
    assert [d.hashes for d in scan.detections if d.kind == "secret"] == [(scanner.hash_value(value),)]


@pytest.mark.parametrize("text", NOT_SECRETS)
def test_labels_code_and_examples_are_not_secrets(scan_text, text):
    assert not scan_text(text).detections


def build_database(column):
    connection = sqlite3.connect(":memory:")
    connection.executescript(f"CREATE TABLE t ({column} TEXT); INSERT INTO t VALUES ('a');")
    return connection.serialize()


def build_archive(name, content):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(name, content)
    return output.getvalue()


def build_listing(*names):
    return "<title>Index of /x</title><pre>" + "".join(f'<a href="{name}">{name}</a>\n' for name in names)


DUMP = "-- MySQL dump 10.13\nCREATE TABLE `t` (`id` int, `{}` text);\nINSERT INTO `t` VALUES (1,'a');\n"
FILES = [
    (DUMP.format("email") + "INSERT INTO `t` VALUES (2,'a@b.example');\n" * 3, "high"),
    (DUMP.format("room"), "medium"),
    ("--\n-- PostgreSQL database dump\n--\nCOPY t (id, phone) FROM stdin;\n1\ta\n\\.\n", "medium"),
    (f"INSERT INTO users VALUES (1,'mara','{BCRYPT}');\n", "high"),
    ("-- Host : db\nDROP TABLE t;\nINSERT INTO t VALUES (1,'a');\n", "medium"),
    ('<%\nconn.Open "Server=db;UID=app;PWD=Zx81kq!Tm"\n%>', "high"),
    (build_database("room"), "medium"),
    ("APP_ENV=production\nDB_USER=app\nDB_PASSWORD=Zx81kq!Tm\n", "high"),
    ("<?php\n// DB\ndefine('NAME','a');\ndefine('USER','b');\ndefine('DB_PASSWORD','Zx81kq');\n", "high"),
    ('{"host": "db", "user": "app", "password": "Zx81kq!Tm"}', "high"),
    ('<?xml version="1.0"?>\n<configuration><add key="DbPassword" value="Zx81kq"/></configuration>', "high"),
    ("ref: refs/heads/main\n", "high"),
    ("[core]\n\trepositoryformatversion = 0\n\tbare = false\n", "high"),
    (b"DIRC\0\0\0\x02\0\0\0\x01" + bytes(80), "high"),
    ("APP_ENV=production\nDB_USER=app\nDB_PASSWORD=changeme\n", None),
    ("CREATE TABLE course (id int, email text);\nINSERT INTO course VALUES (1, 'a');\n", None),
    ("-- MySQL dump 10.13\nCREATE TABLE `t` (`id` int, `password` text);\n", None),
    ("The file HEAD holds:\nref: refs/heads/main\n", None),
    (f"<html><title>Backups</title><pre>{DUMP.format('email')}</pre></html>", None),
]  # fmt: skip


def test_exposed_files_are_recognized_by_content(scanner, tmp_path):
    cases = [
        *FILES,
        *((build_archive("site/item", content), severity) for content, severity in FILES),
        (build_listing("HEAD", "config", "objects/", "refs/"), "high"),
        (build_listing("HEAD", "notes.txt"), None),
    ]
    with Reader(Config(tmp_path, {})) as reader:
        for content, expected in cases:
            body = content.encode() if isinstance(content, str) else content
            scan = scanner.scan_document(reader.read(body, parse_url("http://a.example/item")))
            severities = [d.severity for d in scan.detections if d.kind == "exposed_file"]
            assert severities == ([expected] if expected else []), content[:200]
