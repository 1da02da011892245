"""A small schema in the stores' shape, for tests of the database beneath them."""

from turnkeep_server.runtime.sqlite.database import Database

_SCHEMA = (
    "CREATE TABLE owners (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE notes (owner INTEGER NOT NULL REFERENCES owners ON DELETE CASCADE, text TEXT NOT NULL)",
    "CREATE INDEX notes_of_owner ON notes (owner, text)",
    "CREATE TABLE leases (holder TEXT)",
)


def open_notes(path, **options):
    options = {"timeout": 5, "tables_without_text": ["leases"]} | options
    return Database(path, application_id=1, migrations=[_SCHEMA], **options)


def add(database, *notes):
    """Takes pairs of an owner's name and a text."""
    with database.writing() as db:
        for name, text in notes:
            db.execute("INSERT OR IGNORE INTO owners (name) VALUES (?)", (name,))
            db.execute("INSERT INTO notes SELECT id, ? FROM owners WHERE name = ?", (text, name))


def everything(database):
    with database.reading() as db:
        return sorted(db.execute("SELECT name, text FROM owners JOIN notes ON owner = id"))
