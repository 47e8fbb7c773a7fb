//! `levee init`: a first config, from the database's own keys.

mod draft;
mod secrets;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;

use self::draft::{Draft, comment};
use self::secrets::Url;
use super::common::{DEFAULT_CONFIG, block_on, counted};
use crate::binlog::feed::{FeedError, preflight};
use crate::config::{Config, closest};
use crate::mapping::TableName;
use crate::mysql::{Inspector, MysqlUrl};
use crate::redis::RedisUrl;
use crate::text::readable;

/// How many names an error lists.
const NAMES_LISTED: usize = 40;

#[derive(Args)]
pub struct Options {
    /// The tables to cache, each by its primary key; TABLE:COLUMN,COLUMN chooses other key columns
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// The database, such as mysql://app:password@127.0.0.1/shop; the password is not written down
    // Strings, because clap would print a value that it failed to parse, password and all.
    #[arg(long, value_name = "URL")]
    mysql: String,
    /// One node, a Cluster seed or Sentinel, such as redis://127.0.0.1:6379
    #[arg(long, value_name = "URL")]
    redis: String,
    /// The file to write, which must not exist yet; - prints the config instead
    #[arg(long, short, visible_alias = "config", value_name = "FILE", default_value = DEFAULT_CONFIG)]
    output: PathBuf,
}

pub fn run(options: Options) -> Result<()> {
    let (path, prints) = (&options.output, options.output == Path::new("-"));
    let shown = path.display();
    ensure!(
        prints || !path.exists(),
        "{shown} exists already; name another file with --output, or print the config with --output -"
    );
    let mysql = Url::read::<MysqlUrl>("--mysql", &options.mysql, "DB_PASSWORD")?;
    let redis = Url::read::<RedisUrl>("--redis", &options.redis, "REDIS_PASSWORD")?;
    let secrets = Vec::from_iter(redis.secrets.iter().chain(&mysql.secrets));
    let env = |name: &str| {
        let secret = secrets.iter().find(|(variable, _)| *variable == name);
        (secret.map(|(_, value)| value.clone())).or_else(|| std::env::var(name).ok())
    };
    let text = |rest: &str| {
        let [redis, mysql] = [&redis, &mysql].map(|url| toml::Value::from(&*url.template));
        format!(
            include_str!("template.txt"),
            redis = redis,
            mysql = mysql,
            rest = rest
        )
    };
    let read = |rest: &str| Config::parse(&text(rest), path, &env);

    let (drafts, obstacles) = block_on(async {
        let mysql = read("")?.mysql.context("the config has no database")?;
        mysql.url.check_files()?;
        let mut inspector = Inspector::connect(&mysql).await?;
        let drafts = drafts(&mut inspector, &options.tables).await?;
        let mappings = read(&sections(&drafts))?.mappings;
        for mapping in mappings.all() {
            (inspector.plan(mapping).await).with_context(|| mapping.name().to_owned())?;
        }
        Ok((drafts, preflight::obstacles(&mysql, &mappings).await))
    })?;
    let invalidation = invalidation(&obstacles);
    let text = text(&format!("{invalidation}{}", sections(&drafts)));
    if prints {
        return Ok(io::stdout().write_all(text.as_bytes())?);
    }
    (File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())))
        .with_context(|| format!("cannot write {shown}"))?;

    let out = &mut io::stdout();
    writeln!(
        out,
        "Wrote {shown} with {}:\n",
        counted(drafts.len(), "mapping")
    )?;
    for draft in &drafts {
        writeln!(out, "  {}", draft.key)?;
        for note in &draft.notes {
            writeln!(out, "      {}", readable(note.as_bytes()))?;
        }
    }
    if !obstacles.is_empty() {
        write!(out, "\n{invalidation}")?;
    }
    writeln!(out, "\nNext:\n")?;
    for (variable, value) in secrets {
        if std::env::var(variable).ok().as_ref() != Some(value) {
            writeln!(
                out,
                "  export {variable}=...    # the file holds no password"
            )?;
        }
    }
    Ok(writeln!(
        out,
        "  levee check --config {shown}\n  levee run --config {shown}    # with a status page at http://127.0.0.1:9380/"
    )?)
}

/// The setting that works with the database as it is.
fn invalidation(obstacles: &[FeedError]) -> String {
    if obstacles.is_empty() {
        return "invalidation = \"binlog\"    # a changed row's keys are deleted at once\n".into();
    }
    let fixes = obstacles
        .iter()
        .map(|it| comment(&format!("- {}", it.cause())));
    format!(
        "# A changed row's value stays until it expires or is deleted. For \"binlog\", mend this first:\n\
         {}invalidation = \"ttl\"\n",
        String::from_iter(fixes)
    )
}

fn sections(drafts: &[Draft]) -> String {
    drafts.iter().map(|draft| &*draft.section).collect()
}

/// Fails with what is wrong with each of the `wanted`.
async fn drafts(inspector: &mut Inspector, wanted: &[String]) -> Result<Vec<Draft>> {
    let names = inspector.table_names().await?;
    ensure!(
        !wanted.is_empty(),
        "name the tables to cache, after the options; {}",
        listing(&names)
    );
    let (mut drafts, mut problems, mut prefixes) = (Vec::new(), Vec::new(), HashSet::new());
    for (index, wish) in wanted.iter().enumerate() {
        if wanted[..index].contains(wish) {
            continue;
        }
        let (name, columns) = match wish.rsplit_once(':') {
            Some((name, columns)) if !names.contains(wish) => (name, Some(columns)),
            _ => (&**wish, None),
        };
        let drafted = if names.iter().any(|it| it == name) {
            let table = inspector.table(&TableName::quote(name)).await;
            (table.map_err(|trouble| anyhow!(trouble)))
                .and_then(|table| Draft::new(name, &table, columns, &mut prefixes))
        } else {
            Err(
                match closest(name, &Vec::from_iter(names.iter().map(String::as_str))) {
                    Some(meant) => anyhow!("no such table; did you mean {meant}?"),
                    None => anyhow!("no such table, or no SELECT on it; {}", listing(&names)),
                },
            )
        };
        match drafted {
            Ok(draft) => drafts.push(draft),
            Err(cause) => problems.push(readable(format!("{name}: {cause}").as_bytes())),
        }
    }
    if !problems.is_empty() {
        bail!("nothing was written\n{}", problems.join("\n"));
    }
    Ok(drafts)
}

fn listing(names: &[String]) -> String {
    let listed = readable(names[..names.len().min(NAMES_LISTED)].join(", ").as_bytes());
    match names.len().saturating_sub(NAMES_LISTED) {
        _ if names.is_empty() => "the user sees no table in this database".into(),
        0 => format!("the tables are {listed}"),
        more => format!("the tables are {listed} and {more} more"),
    }
}
