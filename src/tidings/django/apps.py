from django.apps import AppConfig


class TidingsConfig(AppConfig):
    name = "tidings.django"
    label = "tidings"
    verbose_name = "Tidings"
