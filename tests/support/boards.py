"""A generated site of notice boards, without validators and with a visitor counter, like a CMS."""

import itertools
import time
from dataclasses import dataclass, field

from tests.support.site import generate_words

PAGE_SIZE = 10


@dataclass
class Post:
    board: int
    title: str
    text: str
    attachments: list = field(default_factory=list)


class GeneratedBoards:
    """The `pages` of a `SiteServer`. Each of `post_counts` is the initial number of posts on one board."""

    def __init__(self, post_counts, name="campus"):
        self.name, self.board_count = name, len(post_counts)
        self.posts = []
        #: Other responses, by target. They take precedence.
        self.files = {}
        self.home_links = []
        self._visit_counter = itertools.count(1000)
        for board, count in enumerate(post_counts):
            for _ in range(count):
                self.add_post(board)

    def add_post(self, board, text=""):
        """Publish a post, and return its index."""
        seed = self.name, len(self.posts)
        self.posts.append(Post(board, generate_words(seed, 4), f"{generate_words((*seed, 0), 40)}<p>{text}"))
        return len(self.posts) - 1

    def add_attachment(self, index, text):
        """Attach a file to the post at `index`, and return the file's target."""
        target = f"/files/{len(self.files)}.csv"
        self.files[target] = 200, {"Content-Type": "text/csv; charset=utf-8"}, text
        self.posts[index].attachments.append(target)
        return target

    def __call__(self, request):
        if request.target in self.files:
            return self.files[request.target]
        if request.target == "/":
            return self._render_page(
                "Home", "".join(f'<a href="{href}">{href}</a> ' for href in self.home_links)
            )
        if request.path == "/list":
            return self._render_list(
                int(request.get_parameter("board")), int(request.get_parameter("page", 1))
            )
        if request.path == "/view" and int(request.get_parameter("id")) < len(self.posts):
            post = self.posts[int(request.get_parameter("id"))]
            links = "".join(f'<p><a href="{target}">Attachment</a>' for target in post.attachments)
            return self._render_page(
                post.title, f"<h1>{post.title}</h1><p>{post.text}{links}", has_counter=False
            )
        return None

    def _render_list(self, board, page):
        indexes = [index for index, post in enumerate(self.posts) if post.board == board][::-1]
        rows = "".join(
            f'<li><a href="{get_post_target(index)}">{self.posts[index].title}</a>'
            for index in indexes[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        )
        numbers = range(max(2, page - 4), min(page + 5, (len(indexes) - 1) // PAGE_SIZE + 2))
        pager = " ".join(f'<a href="{get_board_target(board)}&page={n}">{n}</a>' for n in numbers)
        return self._render_page(f"Board {generate_words(board, 2)}", f"<ul>{rows}</ul><p>{pager}")

    def _render_page(self, title, content, has_counter=True):
        menu = "".join(
            f'<li><a href="{get_board_target(board)}">{generate_words(board, 2)}</a>'
            for board in range(self.board_count)
        )
        footer = f"Visitors: {next(self._visit_counter)}, {time.strftime('%X')}" if has_counter else ""
        return (
            f'<html><head><title>{title}</title></head><body><ul><li><a href="/">Home</a>{menu}</ul>'
            f"{content}<footer>{footer}</footer></body></html>"
        )


def get_board_target(board):
    return f"/list?board={board}"


def get_post_target(index):
    return f"/view?id={index}"
