"""A pipeline that lists the pages without a title.

Put this file in a workspace, and in its settings.py: ITEM_PIPELINES = {"untitled.UntitledPages": 500}
"""

from pathlib import Path


class UntitledPages:
    """Append the URL of each HTML page without a title to untitled.txt."""

    def process_item(self, page):
        if page["status"] == 200 and page["format"] == "html" and not page["title"]:
            with Path("untitled.txt").open("a", encoding="utf-8") as file:
                print(page["url"], file=file)
        return page
