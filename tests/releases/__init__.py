"""What programs and data of earlier releases rely on."""
