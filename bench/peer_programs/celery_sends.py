"""The send loop that a team would put on Celery. Run as a program, it enqueues the job in BENCH_JOB."""

import base64
import hmac
import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import urllib3
from celery import Celery, group

JOB = json.loads(Path(os.environ["BENCH_JOB"]).read_text())
SUBJECT, TEXT = jinja2.Template(JOB["subject"]), jinja2.Template(JOB["text"])
KEY = base64.b64decode(JOB["secret"])

pool = urllib3.PoolManager()
app = Celery("celery_sends", broker=f"redis://127.0.0.1:{JOB['redis']}")
# Short tasks call for a deep prefetch; late acknowledgement is what keeps a crash from losing them.
app.conf.update(task_ignore_result=True, task_acks_late=True, worker_prefetch_multiplier=64)


def send(id: str, user: dict[str, str], data: dict[str, Any]) -> None:
    content = {"subject": SUBJECT.render(data, user=user), "text": TEXT.render(data, user=user)}
    now = datetime.now(UTC)
    message = {"id": id, "user": user["id"], "channel": "email", "to": user["email"], "content": content}
    body = json.dumps({"type": "message.send", "timestamp": now.isoformat(), "data": message})
    timestamp = str(int(now.timestamp()))
    signature = base64.b64encode(hmac.digest(KEY, f"{id}.{timestamp}.{body}".encode(), "sha256")).decode()
    headers = {"webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": f"v1,{signature}"}
    reply = pool.request("POST", JOB["url"], body=body, headers=headers | {"content-type": "application/json"})
    if reply.status >= 300:
        raise OSError(f"The provider answered {reply.status}.")


task = app.task(send, name="send")


def enqueue() -> None:
    messages, count = JOB["messages"], JOB["count"]
    print(time.time())
    for start in range(0, count, JOB["batch"]):
        indexes = range(start, min(count, start + JOB["batch"]))
        group(task.s(f"dlv_{(at + 1) * JOB['step']:016x}", **messages[at % len(messages)]) for at in indexes).delay()


if __name__ == "__main__":
    enqueue()
