"""Which lanes and providers a device's pushes take."""

from collections.abc import Container


def app_platform(platform: str, app: str) -> str:
    """What stands for the platform in the lanes of an app that has providers of its own."""
    return f"{platform}.{app}"


def lane_platform(routes: Container[tuple[str, str]], platform: str, app: str | None) -> str:
    """An app that no provider of its platform names goes with the devices that have no app."""
    return own if app and ("push", own := app_platform(platform, app)) in routes else platform


def device_platform(lane_platform: str) -> str:
    """Without any app."""
    return lane_platform.partition(".")[0]
