"""Private keys, given in the configuration or in a file beside it."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tidings.model.problems import Invalid
from tidings.providers.base import Context


def text_or_file(context: Context, field: str, text: str | None, file: str | None) -> str:
    """The value of the option `field`, or the contents of the one that `field`_file names."""
    if text is not None and file is None:
        return text
    if text is not None or file is None:
        raise Invalid(f"Give either `{field}_file` or `{field}`.")
    try:
        return context.path(file).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        # The name is not repeated, since it may be the key itself in the wrong place.
        cause = error.strerror if isinstance(error, OSError) else "It is not text"
        raise Invalid(f"`{field}_file` cannot be read. {cause}. Paths start at {context.directory}.") from None


def load_pem(text: str) -> PrivateKeyTypes | None:
    # Environment files often hold the line breaks as the two characters \n.
    try:
        return load_pem_private_key(text.replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None


def load_p256(text: str) -> ec.EllipticCurvePrivateKey | None:
    key = load_pem(text)
    return key if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1) else None
