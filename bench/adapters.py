"""CPU for each message, from request to record, through each adapter that speaks HTTP. See also smtp."""

import base64
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from bench.harness import Batches, Bench, Failure, Tidings, flood
from bench.harness.nginx import Nginx
from bench.harness.service import SECRET, SUBJECT, TEXT, user
from tidings.drill.site import LOOPBACK

USERS = 5000

# One answer that every adapter reads as "taken".
_TAKEN = {"ok": True, "MessageId": "1", "MessageID": "1", "ErrorCode": 0, "sid": "SM1", "messages": [{"status": "0"}]}
RULES = f"""
    location = /token {{ access_log off; return 200 '{{"access_token": "for-the-benchmark"}}'; }}
    location / {{ return 200 '{json.dumps(_TAKEN)}'; }}
"""
CONTENT = {
    "email": {"subject": SUBJECT, "text": TEXT},
    "sms": {"text": TEXT},
    "chat": {"text": TEXT},
    "push": {"title": SUBJECT, "text": TEXT},
}
CHANNELS = {
    **dict.fromkeys(["http", "http-libcurl", "http-tls", "ses", "sendgrid", "postmark"], "email"),
    **dict.fromkeys(["twilio", "vonage"], "sms"),
    **dict.fromkeys(["fcm", "apns", "webpush"], "push"),
    **dict.fromkeys(["slack", "apprise"], "chat"),
}
PLATFORMS = {"fcm": "fcm", "apns": "apns", "webpush": "web"}


async def run(bench: Bench) -> None:
    for name in bench.cases(list(CHANNELS)):
        count, channel = bench.size(20_000), CHANNELS[name]
        async with bench.service(partial(_settings, name), users=0, rules=RULES, fresh=True) as tidings:
            await _add_recipients(tidings, name)
            template = {"kind": "orders", "channels": {channel: CONTENT[channel]}}
            await tidings.call("PUT", "/v1/templates/order", template)
            batches, cpu = Batches(count, USERS), tidings.cpu_seconds()
            await flood(tidings, batches)
            await tidings.nginx.wait_for(count)
            await tidings.settle()
            cpu = tidings.cpu_seconds() - cpu
            if tidings.nginx.count() != count or await tidings.has_any("status=failed"):
                raise Failure(f"Through {name}, not every message was sent once.")
            bench.report(
                f"{name}{'' if name.startswith(('http', 'apprise')) else ', over TLS'}", cpu / count * 1e6, "µs"
            )


def _settings(name: str, nginx: Nginx) -> dict[str, Any]:
    trust = {"ca_file": str(nginx.ca_file)}
    hosted = {"type": name, "endpoint": nginx.tls_url, **trust}
    mail, sms = hosted | {"from": "Shop <hello@example.com>"}, hosted | {"from": "+12025550100"}
    secret, p256 = "for-the-benchmark", ec.generate_private_key(ec.SECP256R1())
    providers: dict[str, Callable[[], dict[str, Any]]] = {
        "http": lambda: {"type": "http", "url": nginx.url, "secret": SECRET},
        # A login in the URL is enough to send it through libcurl.
        "http-libcurl": lambda: {"type": "http", "url": nginx.url.replace("//", "//bench@"), "secret": SECRET},
        "http-tls": lambda: {"type": "http", "url": nginx.tls_url, "secret": SECRET, **trust},
        "ses": lambda: (
            mail
            | {"region": "eu-west-1", "access_key_id": "BENCH", "secret_access_key": secret, "configuration_set": "all"}
        ),
        "sendgrid": lambda: mail | {"api_key": secret},
        "postmark": lambda: mail | {"server_token": secret},
        "twilio": lambda: sms | {"account_sid": "ACbench", "auth_token": secret},
        "vonage": lambda: sms | {"api_key": "bench", "api_secret": secret},
        "fcm": lambda: hosted | {"service_account": _service_account(nginx)},
        "apns": lambda: (
            hosted | {"team_id": "BENCH", "key_id": "BENCH", "topic": "com.example.shop", "key": _pem(p256)}
        ),
        "webpush": lambda: {"type": name, "private_key": _pem(p256), "subject": "mailto:hello@example.com", **trust},
        "slack": lambda: hosted | {"token": secret},
        "apprise": lambda: {"type": name, "url": f"json://{LOOPBACK}:{nginx.port}/{{to}}"},
    }
    return {
        "server": {"allow_private": [LOOPBACK], "public_url": "https://notify.example.com"},
        "providers": {"measured": providers[name]()},
        "channels": {CHANNELS[name]: {"providers": ["measured"]}},
    }


async def _add_recipients(tidings: Tidings, name: str) -> None:
    point = ec.generate_private_key(ec.SECP256R1()).public_key()
    public = point.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
    keys = {"p256dh": _base64(public), "auth": _base64(os.urandom(16))}

    def recipient(index: int) -> dict[str, Any]:
        device: dict[str, Any] = {"platform": PLATFORMS.get(name), "token": f"{index:064x}"}
        if name == "webpush":
            device |= {"token": f"{tidings.nginx.tls_url}/push/{index}", "keys": keys}
        reach: dict[str, dict[str, Any]] = {
            "sms": {"phone": f"+120255501{index % 100:02}"},
            "chat": {"addresses": {"chat": f"C{index:08}"}},
            "push": {"devices": [device]},
        }
        return user(index) | reach.get(CHANNELS[name], {})

    await tidings.save_users(map(recipient, range(USERS)))


def _service_account(nginx: Nginx) -> str:
    key = _pem(rsa.generate_private_key(65537, 2048))
    account = {"project_id": "bench", "client_email": "bench@example.com", "private_key": key}
    return json.dumps(account | {"token_uri": f"{nginx.tls_url}/token"})


def _pem(key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey) -> str:
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key.private_bytes(*form).decode()


def _base64(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()
