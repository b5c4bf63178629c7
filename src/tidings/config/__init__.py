"""tidings.toml as typed settings."""

from tidings.config.loading import ConfigError, load_settings, parse_settings
from tidings.config.settings import Channel, Kind, ProviderSettings, Settings

__all__ = [
    "Channel",
    "ConfigError",
    "Kind",
    "ProviderSettings",
    "Settings",
    "load_settings",
    "parse_settings",
]
