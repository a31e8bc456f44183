//! A database as SQL.

use rusqlite::Connection;

pub fn of(db: &Connection) -> String {
    let mut lines = Vec::new();
    for pragma in ["auto_vacuum", "user_version"] {
        let value: i64 = db.pragma_query_value(None, pragma, |row| row.get(0)).unwrap();
        lines.push(format!("PRAGMA {pragma} = {value}"));
    }
    lines.extend(["PRAGMA foreign_keys = OFF".into(), "BEGIN".into()]);
    // SQLite makes its own tables, and those behind the search index, by itself.
    let schema = "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'
                  AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
    lines.extend(column(db, schema));
    for table in tables(db) {
        let names = column(db, &format!("SELECT name FROM pragma_table_info('{table}')"));
        let values: Vec<_> = names.iter().map(|name| format!("quote(\"{name}\")")).collect();
        let rows = column(db, &format!("SELECT concat_ws(',', {}) FROM {table}", values.join(",")));
        assert!(!rows.is_empty(), "the tour leaves no row in {table}");
        lines.push(format!("DELETE FROM {table}"));
        lines.extend(rows.iter().map(|row| format!("INSERT INTO {table} VALUES ({row})")));
    }
    lines.join(";\n") + ";\nCOMMIT;\n"
}

fn tables(db: &Connection) -> Vec<String> {
    let sql = "SELECT name FROM pragma_table_list
               WHERE schema = 'main' AND type != 'virtual' AND name != 'sqlite_schema'
               ORDER BY name = 'sqlite_sequence', name";
    column(db, sql)
}

pub fn column(db: &Connection, sql: &str) -> Vec<String> {
    db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
