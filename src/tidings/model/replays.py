"""What came of replaying dead letters, as a reply and in words."""

from typing import Literal

from tidings.model.views import Replayed

NotReplayed = Literal["expired", "skipped", "cancelled", "sensitive", "already_replayed", "not_found"]

_WORDS: dict[str, str] = {
    "expired": "expired",
    "skipped": "skipped by a rule, such as a suppression or an opt-out",
    "cancelled": "cancelled",
    "sensitive": "of a sensitive kind, whose data is gone",
    "already_replayed": "replayed already",
    "not_found": "not among these dead letters",
}


class ReplayReport(Replayed):
    """`replayed` counts only those that are on their way again, or held for later."""

    not_replayed: dict[str, int] = {}  # By reason. Not a `NotReplayed`, so that a client can read a newer one.

    def in_words(self, *, dry_run: bool = False) -> str:
        done, not_done = ("Would replay", "Would not replay") if dry_run else ("Replayed", "Not replayed")
        text = f"{done} {self.replayed:,} {'delivery' if self.replayed == 1 else 'deliveries'}."
        reasons = "; ".join(f"{count:,} {_WORDS.get(reason, reason)}" for reason, count in self.not_replayed.items())
        return f"{text} {not_done}: {reasons}." if reasons else text
