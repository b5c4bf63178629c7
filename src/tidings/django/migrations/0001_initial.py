from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            name="OutboxRow",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("recipient", models.CharField(max_length=32)),
                ("size", models.IntegerField()),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("retry_at", models.BigIntegerField(null=True)),
                ("problem", models.TextField(null=True)),
            ],
            options={
                "db_table": "tidings_outbox",
                "indexes": [models.Index(fields=["recipient", "retry_at"], name="tidings_outbox_recipient")],
            },
        )
    ]
