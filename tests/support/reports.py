"""Mails that come back to a return path, laid out as mail servers lay them out."""

DAEMON = "Mail Delivery System <MAILER-DAEMON@mx.example.net>"


def letter(to, body, sender=DAEMON, subject="Undelivered mail", headers=""):
    return f"From: {sender}\nTo: {to}\nSubject: {subject}\nAuto-Submitted: auto-replied\n{headers}\n{body}"


def report(to, kind, fields, original="Subject: Hi\n\nHi", **head):
    parts = [("text/plain", "This is a report."), (f"message/{kind}", fields), ("message/rfc822", original)]
    body = "".join(f"--b\nContent-Type: {type}\n\n{text}\n\n" for type, text in parts) + "--b--\n"
    return letter(to, body, headers=f'Content-Type: multipart/report; report-type={kind}; boundary="b"\n', **head)


def recipient(address="ada@example.com", status="5.1.1", words="550 5.1.1 No such user", action="failed", more=""):
    diagnostic = f"\nDiagnostic-Code: smtp; {words}" if words else ""
    return f"{more}Final-Recipient: rfc822; {address}\nAction: {action}\nStatus: {status}{diagnostic}"


def bounce(to, *recipients, kind="delivery-status"):
    """RFC 3464."""
    return report(to, kind, "\n\n".join(["Reporting-MTA: dns; mx.example.net", *(recipients or [recipient()])]))


def complaint(return_path, kind="abuse", more=""):
    """RFC 5965. It goes to the address that is registered for feedback, not to the return path."""
    fields, original = f"Feedback-Type: {kind}\nVersion: 1{more}", f"Return-Path: <{return_path}>\nSubject: Hi\n\nHi"
    return report("feedback@example.com", "feedback-report", fields, original, sender="abuse@example.net")
