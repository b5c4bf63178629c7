"""Why a message cannot be made."""

from tidings.model.problems import Invalid


class RenderError(Invalid):
    code = "template_error"

    def __init__(self, detail: str, *, variable: str | None = None) -> None:
        super().__init__(detail, code=None if variable is None else "missing_variable")
        self.variable = variable
