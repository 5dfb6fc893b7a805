"""Account models: a vendor's CLI supplies the replies, and every tool still runs here."""
