"""Which column plays which role. Files, SQL tables and live boards all ask here."""
