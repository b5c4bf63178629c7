from django.db import models

from tidings.relay.outbox import INDEX, RECIPIENT_LENGTH, TABLE


class OutboxRow(models.Model):
    """A send that Tidings has not accepted yet."""

    id = models.BigAutoField(primary_key=True)
    recipient = models.CharField(max_length=RECIPIENT_LENGTH)
    size = models.IntegerField()
    body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    retry_at = models.BigIntegerField(null=True)
    problem = models.TextField(null=True)

    class Meta:
        db_table = TABLE
        indexes = [models.Index(fields=["recipient", "retry_at"], name=INDEX)]
