"""What the pages share: templates that escape by default, security headers, and static files."""

from tidings.web.pages import environment, inline_style, page, static_file

__all__ = ["environment", "inline_style", "page", "static_file"]
