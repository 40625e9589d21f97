"""The SQLite file: its schema, its transactions and the bytes of its rows. All SQL is here."""
