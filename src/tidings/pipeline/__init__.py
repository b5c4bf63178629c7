"""The path of a notification: it is accepted and routed, claimed, sent and settled, and then heard of again."""
