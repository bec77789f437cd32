"""An nginx directory listing."""

from tests.support.files import build_docx, build_pdf, build_xlsx, build_zip
from tests.support.real_sites.base import RealSite, render_page


class ListingSite(RealSite):
    server_directives = "autoindex on;"

    def build_site(self):
        generator, plant_file = self.generator, self.plant_file
        generate_line = generator.generate_labelled_identifier
        self.write_file("/robots.txt", "User-agent: *\nDisallow: /hr/\n")
        self.write_file("/README.txt", "Shared files of the Faculty of Engineering.\n")
        rows = generator.generate_table("身份证号", generator.generate_cn_id)
        plant_file("spreadsheet", "cn_id", "/admissions/2026/录取名单.xlsx", build_xlsx(rows))
        archive = build_zip({"refund.docx": build_docx(generate_line("card"))})
        plant_file("document in an archive", "card", "/finance/refunds.zip", archive)
        plant_file("directory named like an action", "kr_rrn", "/remove/2020/applicants.txt")
        plant_file("file behind Disallow", "us_ssn", "/hr/payroll.txt", requires="audit")
        marks = build_xlsx(generator.generate_marks_table())
        plant_file("marks table", "roster", "/courses/me201/results.xlsx", marks)
        plant_file("SQL dump", "exposed_file", "/backup/portal.sql", generator.generate_sql_dump())
        plant_file(
            "config backup", "exposed_file", "/backup/config.php.bak", generator.generate_config_backup()
        )
        screenshot = generator.generate_roster_screenshot()
        plant_file("roster screenshot", "us_ssn", "/scans/assistants.png", screenshot, requires="ocr")

        # index.html replaces the listing of /forms/, so only the links below lead to its files.
        plant_file("target of link rel=next", "us_ssn", "/forms/page2.txt")
        document = build_pdf(generate_line("us_ssn"))
        plant_file("target of a navigating select", "us_ssn", "/forms/2025.pdf", document)
        select = (
            '<select onchange="location.href=this.value"><option value="">Year</option>'
            '<option value="/forms/2025.pdf">2025</option></select>'
        )
        self.write_file(
            "/forms/index.html", render_page("Forms", select, '<link rel="next" href="page2.txt">')
        )
