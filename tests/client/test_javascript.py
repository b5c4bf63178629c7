"""Packs clients/js, installs the tarball into an empty project, and runs its tests there."""

import json
import shutil
import subprocess

import pytest

from tests.cli.support import ROOT, run
from tests.support.gateway import SECRET
from tests.support.programs import need

TYPESCRIPT = "typescript@5.6.3"
INBOX = "src/tidings/web/static"

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need("node")
    npm, copy, project = need("npm"), tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("project")
    for folder in ("clients/js", INBOX):  # Packing writes a file, which must not land in the checkout.
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copytree(ROOT / "clients/js/test", project, dirs_exist_ok=True)
    (project / "package.json").write_text('{"type": "module"}')
    subprocess.run([npm, "pack", "--silent", "--pack-destination", project], cwd=copy / "clients/js", check=True)
    quietly = ["--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run([npm, "install", *quietly, *project.glob("*.tgz"), TYPESCRIPT], cwd=project, check=True)
    return project


async def test_the_package_passes_its_tests_against_a_real_service(project, world):
    hook = await world.gateway()
    webhooks = {"app": {"url": hook.url, "secret": SECRET, "events": ["delivery.sent"]}}
    refusing = await world.gateway()
    refusing.answer = 422
    webhooks["refusing"] = webhooks["app"] | {"url": refusing.url, "retry": []}
    tidings = await world.start(webhooks=webhooks, channels={"inbox": {}}, queue={"refuse_bulk_at": 2})
    await tidings.add_user()
    await tidings.read(await tidings.text("For the webhook"))
    [call] = hook.calls
    webhook = {"body": call.body.decode(), "headers": call.headers, "secret": SECRET, "at": call.at}
    env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key, "WEBHOOK": json.dumps(webhook)}

    report = (await run("node", "--test-reporter=tap", "client.test.js", cwd=project, env=env)).ok

    assert f"# pass {(project / 'client.test.js').read_text().count('test(')}\n" in report


async def test_the_types_check(project):
    options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]

    assert (await run("node", "node_modules/typescript/bin/tsc", *options, "types.ts", cwd=project)).ok == ""
