"""From a template and its variables to the message that each channel carries."""

from tidings.rendering.cells import with_cells
from tidings.rendering.checking import check_partial, check_template
from tidings.rendering.compiled import WORD
from tidings.rendering.envelope import address_of
from tidings.rendering.errors import RenderError
from tidings.rendering.files import read_templates
from tidings.rendering.messages import RESERVED, Place, Rendered, channels_of, literal, render, render_copies, trial
from tidings.rendering.push import fit_push
from tidings.rendering.quick import Quick
from tidings.rendering.sms import fits_gsm, sms_segments

__all__ = [
    "RESERVED",
    "WORD",
    "Place",
    "Quick",
    "RenderError",
    "Rendered",
    "address_of",
    "channels_of",
    "check_partial",
    "check_template",
    "fit_push",
    "fits_gsm",
    "literal",
    "read_templates",
    "render",
    "render_copies",
    "sms_segments",
    "trial",
    "with_cells",
]
