"""Takes mail by SMTP from programs that can send nothing else. Each envelope recipient becomes a notification."""
