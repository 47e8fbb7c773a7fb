//! The database: the login, each mapping's SQL and indexes, and the binlog.

use super::report::{Level, Report};
use crate::binlog::feed::preflight;
use crate::config::Config;
use crate::mapping::{Mapping, Mappings, Rows, TableName};
use crate::mysql::{Inspector, Lookup, Settings};

pub async fn check(config: &Config, report: &mut Report) {
    // Files that cannot be read are reported already.
    let Some(mysql) = config
        .mysql
        .as_ref()
        .filter(|it| it.url.check_files().is_ok())
    else {
        return;
    };
    let mut inspector = match Inspector::connect(mysql).await {
        Ok(inspector) => inspector,
        Err(trouble) => return report.problem("database", trouble),
    };
    report.ok(
        "database",
        format!("version {} at {:?}", inspector.version, mysql.url),
    );
    for mapping in config.mappings.all() {
        let name = mapping.name();
        if let Err(trouble) = inspector.plan(mapping).await {
            report.problem(name, trouble);
            continue;
        }
        let batch = mapping.plan().map_or(1, |plan| plan.max_keys());
        match batch {
            1 => report.ok(name, "the SQL is prepared, and loads one key in each query"),
            _ => report.ok(
                name,
                format!("the SQL is prepared, and loads up to {batch} keys in a query"),
            ),
        }
        match inspector.lookups(mapping).await {
            Ok(lookups) => check_lookups(mapping, batch > 1, &lookups, report),
            Err(trouble) => report.warning(name, format!("its indexes cannot be read: {trouble}")),
        }
    }
    if !config.mappings.is_empty() {
        check_binlog(mysql, &config.mappings, report).await;
    }
}

async fn check_binlog(mysql: &Settings, mappings: &Mappings, report: &mut Report) {
    if !mysql.follows_binlog() {
        let message = "not followed, so a changed row's value stays until it expires or is deleted";
        return report.ok("binlog", message);
    }
    let obstacles = preflight::obstacles(mysql, mappings).await;
    if obstacles.is_empty() {
        report.ok("binlog", "it can be followed");
    }
    for obstacle in obstacles {
        report.problem("binlog", obstacle);
    }
}

fn check_lookups(mapping: &Mapping, is_batched: bool, lookups: &[Lookup], report: &mut Report) {
    // A join may reach a table through another table's index.
    let level = match lookups.iter().any(|it| it.is_indexed() || it.table.is_view) {
        true => Level::Warning,
        false => Level::Problem,
    };
    for lookup in lookups.iter().filter(|it| !it.is_indexed()) {
        let (table, columns) = (&lookup.name, column_list(lookup));
        if lookup.table.is_view {
            let message =
                format!("{table} is a view, so see with EXPLAIN that an index serves {columns}");
            report.ok(mapping.name(), message);
        } else {
            let message = format!(
                "no index of {table} begins with a key column, so a load may read the whole \
                 table; run ALTER TABLE {} ADD INDEX ({columns})",
                table.quoted()
            );
            report.add(level, mapping.name(), message);
        }
    }
    // A batched query has no aggregate or LIMIT to make one row of several.
    if let ([only], Rows::One, true) = (lookups, mapping.rows(), is_batched)
        && !(only.is_unique() || only.table.is_view)
    {
        let (table, columns) = (&only.name, column_list(only));
        let message = format!(
            "no unique index of {table} covers {columns}, and a key with two rows gets DBERR; \
             add such an index, or set rows = \"many\""
        );
        report.warning(mapping.name(), message);
    }
}

fn column_list(lookup: &Lookup) -> String {
    Vec::from_iter(lookup.columns.iter().map(|it| TableName::quote(it))).join(", ")
}
