"""Which elements can run or submit, and which only draw."""

import re

ACTIVE = frozenset(
    """
    animate animatemotion animatetransform applet embed fencedframe foreignobject form frame frameset handler iframe
    import isindex keygen noembed noframes object optgroup option param plaintext portal script select set textarea xmp
    """.split()  # noqa: SIM905
)
_INERT = frozenset(
    """
    a abbr acronym address area article aside audio b base basefont bdi bdo big blink blockquote body br button canvas
    caption center cite code col colgroup data dd del details dfn dialog dir div dl dt em fieldset figcaption figure
    font footer h1 h2 h3 h4 h5 h6 head header hgroup hr html i img input ins kbd label legend li link main map mark
    marquee menu meta meter nav nobr noscript ol output p picture pre progress q rb rp rt rtc ruby s samp search section
    small source span strike strong style sub summary sup table tbody td template tfoot th thead time title tr track tt
    u ul var video wbr xml

    circle clippath defs desc ellipse feblend fecolormatrix fecomposite fedropshadow feflood fegaussianblur femerge
    femergenode feoffset filter g image line lineargradient marker mask path pattern polygon polyline radialgradient
    rect stop svg symbol text textpath tspan use

    math mfrac mi mn mo mover mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover

    content layout multiline preferences repeater singleline unsubscribe webversion
    """.split()  # noqa: SIM905
)  # Those of HTML, SVG and MathML, and last those that mail editors leave behind.
_OF_OFFICE = re.compile(r"(?:m|o|st1|v|w|x):([a-z0-9]++)")


def is_inert(name: str) -> bool:
    """Office's own elements draw Outlook's buttons and backgrounds."""
    return name in _INERT or bool((found := _OF_OFFICE.fullmatch(name)) and found[1] not in ACTIVE)
