"""The path of a notification: intake, router, scheduler, worker, and what comes back."""
