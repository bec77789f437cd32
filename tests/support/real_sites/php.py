"""Debian's PHP, run by php-fpm behind nginx from the packages that tests/install-servers unpacks."""

import subprocess

from tests.support.real_sites.base import RealSite
from tests.support.servers import TOOLS, skip_missing, wait_until

CMS_ROOT = TOOLS / "campuscrawl-cms"
EXTENSIONS = (
    "ctype fileinfo gd iconv intl mbstring mysqlnd mysqli pdo pdo_sqlite phar posix tokenizer "
    "xml dom simplexml xmlreader xmlwriter"
)
# Without the curl extension, these are PHP's means of sending mail, resolving a name or opening a connection.
NETWORK_FUNCTIONS = (
    "mail,fsockopen,pfsockopen,stream_socket_client,gethostbyname,gethostbynamel,dns_get_record"
)
PHP_LOCATION = """
    index index.php;
    location ~ [.]php(/|$) {
        fastcgi_split_path_info ^(.+?[.]php)(/.*)$;
        include /etc/nginx/fastcgi_params;
        fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
        fastcgi_param PATH_INFO $fastcgi_path_info;
        fastcgi_param HTTP_HOST $host:$server_port;
        fastcgi_pass unix:$site_directory/php.sock;
    }"""


class PhpSite(RealSite):
    def start_php(self, **variables):
        """Start php-fpm. It and `run_php` receive `variables` as environment variables."""
        if not CMS_ROOT.is_dir():
            skip_missing("PHP")
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "LD_LIBRARY_PATH": ":".join(
                map(str, [*CMS_ROOT.glob("lib/*-gnu"), *CMS_ROOT.glob("usr/lib/*-gnu")])
            ),
            "PHPRC": str(self.directory),
            "PHP_INI_SCAN_DIR": "",
            "TMPDIR": str(self.directory),
            **variables,
        }
        (self.directory / "php.ini").write_text(
            f"extension_dir={next(CMS_ROOT.glob('usr/lib/php/2*'))}\nzend_extension=opcache\n"
            f"allow_url_fopen=0\ndisable_functions={NETWORK_FUNCTIONS}\ndisplay_errors=0\nlog_errors=1\n"
            f"memory_limit=512M\nsession.save_path={self.directory}\n"
            + "".join(f"extension={name}\n" for name in EXTENSIONS.split())
        )
        config, socket_path = self.directory / "fpm.conf", self.directory / "php.sock"
        config.write_text(
            f"[global]\nerror_log={self.directory}/fpm.log\ndaemonize=no\n"
            f"[www]\nlisten={socket_path}\npm=static\npm.max_children=4\nclear_env=no\n"
        )
        program = CMS_ROOT / "usr/sbin/php-fpm8.2"
        self.start_backend(program, "--allow-to-run-as-root", "--fpm-config", config, env=self.environment)
        wait_until(socket_path.exists, description="php-fpm")

    def run_php(self, *arguments, stdin=""):
        command = [CMS_ROOT / "usr/bin/php8.2", *arguments]
        result = subprocess.run(command, env=self.environment, input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
