"""After any mix of choices, imports, renames and erasures, a no holds however a send names its address."""

import random
from dataclasses import dataclass, field

import pytest

from tests.campaigns.support import upload
from tests.consent.support import MAIL, choose, click, erase, path_of, restart
from tidings.model.time import to_text

STEPS = 60
SUBJECTS = ("news", "tips")  # Each is a kind whose name keeps changing. News is bulk.
EVERYTHING = frozenset({*SUBJECTS, "default"})


@dataclass
class Person:
    email: str
    ids: list = field(default_factory=list)  # Of the users that have this address now.
    no: set = field(default_factory=set)  # The subjects on which their last word was no.
    ever_no: set = field(default_factory=set)
    ever_yes: bool = False
    links: list = field(default_factory=list)  # Each with the subjects that it turns off.

    def says_no(self, subjects):
        self.no |= subjects
        self.ever_no |= subjects


class Story:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.people = [Person(f"{name}@example.com") for name in ("ann", "bob", "cyd", "dee", "eve", "fay")]
        self.names = {subject: [subject] for subject in SUBJECTS}
        self.told, self.stopped, self.reached = [], 0, 0

    def kinds(self):
        """Only the last rename of each is spelled out."""
        kinds = {names[-1]: {"formerly": names[-2:-1]} for names in self.names.values()}
        kinds[self.name("news")]["priority"] = "bulk"
        return kinds

    def name(self, subject):
        return self.names.get(subject, [subject])[-1]

    async def tell(self):
        self.node = await self.world.start(kinds=self.kinds())
        await self.node.add_template("plain", **MAIL)
        steps = [self.opt_out, self.opt_in, self.click, self.import_user, self.import_export, self.import_suppression]
        steps += [self.rename, self.erase, self.erase, self.sign_up, self.click, self.opt_in]
        steps += [self.send_by_user, self.send_by_address, self.send_campaign] * 3
        for step in self.random.choices(steps, k=STEPS):
            person, subject = self.random.choice(self.people), self.random.choice(SUBJECTS)
            self.told.append(f"{step.__name__} {person.email} {subject}")
            self.world.clock.advance("1s")
            await step(person, subject)
        for person in self.people:
            for subject in (*SUBJECTS, "login"):
                await self.send_by_address(person, subject)
                await self.send_by_user(person, subject)

    async def user_of(self, person):
        if not person.ids:
            await self.sign_up(person, None)
        return self.random.choice(person.ids)

    async def sign_up(self, person, _):
        """Perhaps with an id that was erased, and perhaps beside another with the same address."""
        id = person.email[:3] + self.random.choice("12")
        await self.node.add_user(id, email=self.spelling(person))
        person.ids = sorted({*person.ids, id})

    async def erase(self, person, _):
        if person.ids:
            await erase(self.node, person.ids.pop(self.random.randrange(len(person.ids))))

    async def rename(self, _, subject):
        self.names[subject].append(f"{subject}{len(self.names[subject])}")
        self.node = await restart(self.node, kinds=self.kinds())

    async def opt_out(self, person, subject):
        is_all = self.random.random() < 0.2
        channel = self.random.choice(["email", "*"])
        await choose(self.node, "*" if is_all else self.name(subject), False, await self.user_of(person), channel)
        person.says_no(EVERYTHING if is_all else {subject})

    async def opt_in(self, person, subject):
        await choose(self.node, self.name(subject), True, await self.user_of(person))
        person.no.discard(subject)
        person.ever_yes = True

    async def click(self, person, _):
        if person.links:
            link, subjects = self.random.choice(person.links)
            await click(self.node, link)
            person.says_no(subjects)

    async def import_user(self, person, subject):
        id = await self.user_of(person)
        self.world.clock.advance("1s")
        heading, now = f"subscribed_{self.name(subject)}", to_text(self.world.clock.now())
        await upload(
            self.node, f"id,phone,{heading},unsubscribed_at\n{id},not a number,no,{now}\n", "/v1/imports/users"
        )
        person.says_no({subject})

    async def import_export(self, person, _):
        """Another system's file. It gives no date, so its yes undoes nothing, and its no yields to a yes given here."""
        answer, route = self.random.choice(["yes", "no"]), self.random.choice(["/v1/imports/users", "/v1/audiences"])
        await upload(self.node, f"id,Accepts Email Marketing\n{await self.user_of(person)},{answer}\n", route)
        if answer == "no":
            person.says_no(set() if person.ever_yes else {"news"})
            person.ever_no |= EVERYTHING

    async def import_suppression(self, person, _):
        reason = self.random.choice(["unsubscribed", "complained"])
        await upload(self.node, f"email,reason\n{self.spelling(person)},{reason}\n", "/v1/imports/suppressions")
        person.says_no(EVERYTHING)

    async def send_by_user(self, person, subject):
        send = self.node.send(user=await self.user_of(person), kind=self.name(subject), content=MAIL)
        await self.expect(send, [person], subject)

    async def send_by_address(self, person, subject):
        send = self.node.send(to={"email": self.spelling(person)}, kind=self.name(subject), content=MAIL)
        await self.expect(send, [person], subject)

    async def send_campaign(self, _, subject):
        subject = self.random.choice([subject, "default"])
        audience = await upload(self.node, "\n".join(["id", *[await self.user_of(each) for each in self.people]]))
        kind = {} if subject == "default" else {"kind": self.name(subject)}
        campaign = await self.node.post("/v1/campaigns", audience=audience["id"], template="plain", **kind)
        await self.expect(self.node.post(f"/v1/campaigns/{campaign['id']}/start"), self.people, subject)

    async def expect(self, send, people, subject):
        gateway = self.world.gateways[0]
        gateway.calls.clear()
        await send
        await self.world.settle()
        arrived = {data["to"].lower(): data for data in gateway.taken}
        stopped_by = {"default", "news"} if subject == "default" else {subject}
        for person in people:
            data, story = arrived.get(person.email), "\n".join([*self.told, f"{subject} to {person}"])
            if person.no & stopped_by:
                assert not data, story
                self.stopped += 1
            elif not person.ever_no & stopped_by:
                assert data, story
                self.reached += subject != "login"
            if data and subject != "login":
                person.links.append((path_of(data["unsubscribe_url"]), {subject} if data["user"] else EVERYTHING))

    def spelling(self, person):
        return self.random.choice([str.lower, str.title])(person.email)


@pytest.mark.parametrize("seed", range(4))
async def test_no_optional_mail_follows_a_no_and_a_login_code_always_does(world, seed):
    await (story := Story(world, seed)).tell()

    assert min(story.stopped, story.reached) >= 5
