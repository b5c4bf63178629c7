"""Users with their devices, preferences and suppressions: whole operations, and what callers see of them."""

from collections.abc import Sequence
from operator import attrgetter

from tidings.config import Settings
from tidings.model.addresses import parse_user_id
from tidings.model.ids import public_id
from tidings.model.problems import Problem
from tidings.model.time import Instant, to_datetime
from tidings.model.users import (
    ChoiceScope,
    Device,
    ImportedUser,
    NewDevice,
    NewSuppression,
    Preference,
    Suppression,
    User,
    UserChanges,
)
from tidings.model.views import DeviceView, PreferencesView, PreferenceView, SavedUser, SuppressionView, UserView
from tidings.recipients import consent, profiles
from tidings.recipients.tenants import known_tenant
from tidings.rules.consent import in_force
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import scoped_choices, suppressions, users

HISTORY_SHOWN = 1000


def put_user(tx: Transaction, runtime: Runtime, user_id: str, changes: UserChanges) -> UserView:
    roster = profiles.Roster(tx, [user_id])
    user = roster.change(user_id, changes)
    roster.save()
    return describe_users(tx, runtime, [user])[0]


def parse_import(settings: Settings, user: ImportedUser, now: Instant) -> None:
    user.id = parse_user_id(user.id, "id")
    profiles.parse_changes(settings, user)
    consent.check_choices(settings, user.preferences, now)
    for index, device in enumerate(user.devices):
        profiles.parse_device(settings, device, f"devices[{index}].")


def import_users(
    tx: Transaction, runtime: Runtime, imported: Sequence[ImportedUser | Problem]
) -> list[SavedUser | Problem]:
    """One result for each entry. An entry that is a Problem already is passed through."""
    roster = profiles.Roster(tx, [str(each.id) for each in imported if isinstance(each, ImportedUser)])
    results: list[SavedUser | Problem] = []
    saved: list[ImportedUser] = []
    for each in imported:
        if isinstance(each, Problem):
            results.append(each)
            continue
        try:
            consent.check_tenants(tx, each.preferences)
            results.append(SavedUser(roster.change(str(each.id), each).id))
            saved.append(each)
        except Problem as problem:
            results.append(problem)
    consent.choose(
        tx, runtime, roster, [(str(each.id), each.preferences) for each in saved if each.preferences], "import"
    )
    roster.save()
    profiles.register_devices(tx, [(str(each.id), device) for each in saved for device in each.devices])
    return results


def add_device(tx: Transaction, user_id: str, device: NewDevice) -> DeviceView:
    tx.lock("users", [user_id])
    profiles.get_user(tx, user_id)
    profiles.register_devices(tx, [(user_id, device)])
    return describe_device(users.devices_by_token(tx, [device.token])[device.token])


def list_devices(tx: Transaction, user_id: str) -> list[DeviceView]:
    profiles.get_user(tx, user_id)
    return [describe_device(device) for device in users.devices_of(tx, [user_id])[user_id]]


def parse_suppression(settings: Settings, new: NewSuppression) -> None:
    profiles.check_channel(settings, new.channel, "channel")
    new.address = profiles.parse_address(settings, new.channel, new.address, "address")


def suppression_for(tx: Transaction, runtime: Runtime, new: NewSuppression) -> Suppression:
    """Someone who only said no to what is optional must still be able to log in."""
    scope = new.scope or ("optional" if new.reason in ("unsubscribed", "complained") else "all")
    return consent.suppression(tx, runtime, new.channel, new.address, new.reason, scope, new.tenant or "")


def suppress(tx: Transaction, runtime: Runtime, new: NewSuppression) -> SuppressionView:
    known_tenant(tx, new.tenant)
    added = suppression_for(tx, runtime, new)
    suppressions.add(tx, [added])
    return describe_suppression(suppressions.by_key(tx, [added.key])[added.key])


def describe_users(tx: Transaction, runtime: Runtime, found: Sequence[User]) -> list[UserView]:
    keys = {user.id: [runtime.keyring.address(*each) for each in user.profile.every_address()] for user in found}
    known = suppressions.by_key(tx, [key for each in keys.values() for key in each])
    return [
        UserView(
            id=user.id,
            **{name: getattr(user.profile, name) for name in UserChanges.__struct_fields__},
            suppressions=[describe_suppression(known[key]) for key in keys[user.id] if key in known],
            created_at=to_datetime(user.created_at),
        )
        for user in found
    ]


def describe_preferences(
    tx: Transaction, runtime: Runtime, user: User, tenant: str | None = None, most: int = HISTORY_SHOWN
) -> PreferencesView:
    """All of them. Or only those for one tenant, which is empty for those that have none."""
    kinds, current, history = Kinds(tx, runtime.settings), list[PreferenceView](), list[PreferenceView]()
    if not tenant:
        current += map(describe_preference, in_force(kinds.choices(user.preferences)))
        history += map(describe_preference, users.preference_history(tx, user.id, most))
    for row in scoped_choices.of_user(tx, user.id, tenant):
        current += [describe_preference(each, row.scope) for each in in_force(kinds.choices(row.preferences))]
        history += [describe_preference(each, row.scope) for each in row.history]
    return PreferencesView(current, sorted(history, key=attrgetter("set_at"), reverse=True)[:most])


def describe_device(device: Device) -> DeviceView:
    id = public_id("dev", device.id)
    return DeviceView(id, device.token, device.platform, device.app, to_datetime(device.created_at))


def describe_suppression(found: Suppression) -> SuppressionView:
    id, created_at = public_id("sup", found.key), to_datetime(found.created_at)
    return SuppressionView(
        id, found.channel, found.address, found.reason, found.scope, created_at, found.tenant or None
    )


def describe_preference(each: Preference, scope: ChoiceScope | None = None) -> PreferenceView:
    view = PreferenceView(each.kind, each.channel, each.enabled, each.source, to_datetime(each.set_at), each.digest)
    if scope:
        view.tenant, view.topic = scope.tenant or None, scope.topic or None
    return view
