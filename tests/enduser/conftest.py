from tests.enduser.shop import shop
from tests.support.browser import browser

__all__ = ["browser", "shop"]
