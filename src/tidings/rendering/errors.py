"""Why a message cannot be made."""

import re

from tidings.model.problems import Invalid


class RenderError(Invalid):
    code = "template_error"

    def __init__(self, detail: str, *, variable: str | None = None) -> None:
        super().__init__(detail, code=None if variable is None else "missing_variable")
        self.variable = variable

    @property
    def root(self) -> str:
        """The name that `variable` begins with. A fault that names no variable may be the user's, so it has `user`."""
        return re.split(r"\W", self.variable or "user")[0]
