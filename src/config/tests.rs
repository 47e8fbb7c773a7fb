use std::time::Duration;

use super::*;

const MINIMAL: &str = include_str!("../../configs/minimal.toml");
const ANNOTATED: &str = include_str!("../../configs/annotated.toml");
const PASSWORD: &str = "hunter2@/#%41?:\"\n[x] ${A}";

fn parse(text: &str) -> Result<Config, ConfigError> {
    let env = |name: &str| match name {
        "DB_PASSWORD" => Some(PASSWORD.into()),
        "WHOLE" => Some("redis://:p%40ss@host:1/2".into()),
        "HOST" => Some("cache.internal:7000".into()),
        _ => None,
    };
    Config::parse(text, Path::new("etc/levee.toml"), &env)
}

fn with_redis(url: &str) -> RedisUrl {
    let config = parse(&format!("[redis]\nurl = '{url}' # ${{UNSET}}"));
    config.unwrap().redis.url
}

/// The annotated example with its optional settings switched on.
fn uncommented(wanted: impl Fn(&str) -> bool) -> String {
    let lines = ANNOTATED.lines().map(|line| {
        let setting = line.strip_prefix("# ");
        setting
            .filter(|it| it.contains(" = ") && wanted(it))
            .unwrap_or(line)
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_minimal_example_gets_the_defaults() {
    let config = parse(MINIMAL).unwrap();
    assert_eq!(config.listen.to_string(), "127.0.0.1:6380");
    assert_eq!(config.mappings.all()[0].null_ttl(), Duration::from_secs(30));
    assert!(!format!("{config:?}").contains("hunter2"));
}

#[test]
fn the_annotated_example_shows_the_real_defaults() {
    let examples = ["max_requests", "workers", "tls_", "announce", "slow_query"];
    let defaults = uncommented(|line| !examples.iter().any(|it| line.starts_with(it)));
    let settings = |text| {
        let config = parse(text).unwrap();
        format!(
            "{:?}",
            (config.redis, config.clients, config.cache, config.mysql)
        )
    };
    assert_eq!(settings(&defaults), settings(ANNOTATED));
}

#[test]
fn every_setting_is_documented_and_paths_start_from_the_files_folder() {
    let all = uncommented(|_| true).replace("redis://", "rediss://");
    let config = parse(&all).unwrap();
    assert_eq!(config.redis.tls_ca.unwrap(), Path::new("etc/redis-ca.pem"));
    assert_eq!(config.clients.tls_key.unwrap(), Path::new("etc/levee.key"));

    let manual = include_str!("../../docs/settings.md");
    let sections = [
        "",
        "[redis]",
        "[clients]",
        "[cache]",
        "[mysql]",
        "[binlog]",
        "[[mapping]]",
    ];
    for section in sections
        .into_iter()
        .chain(["[[mapping]]\n[mapping.params.id]"])
    {
        let error = parse(&format!("{section}\nzzz = 1"))
            .unwrap_err()
            .to_string();
        let names = error.split_once("here are ").unwrap().1.lines().next();
        for name in names.unwrap().split(", ") {
            let forms = [format!("`{name}"), format!("[{name}]")];
            assert!(forms.iter().any(|it| manual.contains(it)), "{name}");
            assert!(ANNOTATED.contains(name), "{name}");
        }
    }
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let untidy = ANNOTATED
        .replace("\"many\"", "\" Many \"")
        .replace("\"binlog\"", "\"BINLOG\"")
        .replace("\"integer\"", "\"INTEGER\"")
        .replace("\"product:<id>\"", "\" product:<id> \"")
        .replace("listen = \"127.0.0.1", "listen = \" localhost")
        .replace('\n', "  \r\n\t");
    let summary = |text: &str| {
        let config = parse(text).unwrap();
        let mappings = (config.mappings.all().iter())
            .map(|it| (it.name(), it.rows(), it.sql().untyped().text));
        format!(
            "{:?}",
            (config.listen, &config.mysql, Vec::from_iter(mappings))
        )
    };
    assert_eq!(summary(&format!("\u{feff}{untidy}")), summary(ANNOTATED));
}

#[test]
fn variables_fill_a_url_or_any_part_of_it() {
    let url = with_redis("redis://ann:${DB_PASSWORD}@${HOST}");
    assert_eq!(url.credentials.unwrap().password, PASSWORD);
    assert_eq!(url.seeds, with_redis("redis://cache.internal:7000").seeds);
    assert_eq!(
        with_redis("${WHOLE}"),
        with_redis("redis://:p%40ss@host:1/2")
    );
    let escaped = with_redis("redis://:a$${B}$c@host");
    assert_eq!(escaped.credentials.unwrap().password, "a${B}$c");
    let config = parse(&format!("{MINIMAL}null_value = ' ${{DB_PASSWORD}}'")).unwrap();
    let sentinel = config.mappings.all()[0].null_value().unwrap();
    assert_eq!(*sentinel, format!(" {PASSWORD}"));
}

#[test]
fn errors_give_the_line_and_a_hint_and_no_password() {
    let (mode, ttl) = ("invalidation = \"binlog\"", "ttl = \"1h\"");
    #[rustfmt::skip]
    let cases = [
        (mode, "timout = '1s'", ":6: unknown setting timout; did you mean timeout?"),
        (mode, "invalidation = 'cdc'", ":6: mysql.invalidation: write \"binlog\" or \"ttl\""),
        (mode, "max_connections = 'hunter2'", ":6: mysql.max_connections: write a whole number"),
        (mode, "max_queued = 0", ":6: mysql.max_queued: write a whole number above 0"),
        (mode, "url = 'mysql://a:hunter2@b'", ":6: not valid TOML: duplicate key"),
        ("${DB_PASSWORD}", "hunter2\"", ":5: not valid TOML"),
        ("${DB_PASSWORD}", "hunter2/x", ":5: mysql.url: not a MySQL URL"),
        ("${DB_PASSWORD}", "1?hunter2", ":5: mysql.url: not a MySQL URL"),
        ("${DB_PASSWORD}", "${hunter2", ":5: mysql.url: write a variable as ${NAME}"),
        ("DB_PASSWORD", "UNSET", ":5: mysql.url: the environment variable UNSET is not set"),
        ("/shop", "/shop?password=hunter2", ":5: mysql.url: the URL has an unknown option"),
        ("/shop", "/shop?ssl-mode=preferred&ssl-ca=a", ":5: mysql.url: this ssl-mode verifies no"),
        ("[redis]\nurl", "redis", ":1: redis: this is a section"),
        ("[redis]\nurl = \"redis://127.0.0.1:6379\"", "", ": there is no [redis] section"),
        ("[redis]", "[redis]\ntls_key = 'a'", ":2: redis.tls_key: set both"),
        ("[redis]", "[redis]\ntls_ca = 'a'", ":3: redis.url: the tls_ settings need"),
        ("[redis]", "listen = 6380\n[redis]", ":1: listen: write an IP address and a port"),
        ("[[mapping]]", "[mapping]", ":8: mapping: begin each one with [[mapping]]"),
        ("[[mapping]]", "[[mappings]]", ":8: unknown setting mappings; did you mean mapping?"),
        (ttl, "", ":8: mapping: in \"product:<id>\", the setting ttl is missing"),
        ("sql = ", "# sql = ", ":11: mapping.ttl: in \"product:<id>\", this needs sql"),
        (ttl, "ttl = 3600", ":11: mapping.ttl: write a duration in quotes"),
        (ttl, "ttl = '1h'\nrows = 'hunter2'", ":12: mapping.rows: write one of \"one\", \"many\""),
        (ttl, "ttl = '1h'\nparams.di.min = 1", ":12: mapping.params: in \"product:<id>\", the key has no <di>"),
        (ttl, "ttl = '1h'\nparams.id.pattern = 'a)(b'", ":12: mapping.params.id.pattern: not a regular"),
        ("<id>", "<id", ":9: mapping.key: in \"product:<id\", write a parameter as <name>"),
        (":id", ":id FOR UPDATE", ":10: mapping.sql: in \"product:<id>\", a load takes no locks"),
    ];
    for (old, new, expected) in cases {
        let error = parse(&MINIMAL.replace(old, new)).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("etc/levee.toml{expected}")),
            "{error}"
        );
        assert!(
            !error.contains("hunter2") && !error.contains('\n'),
            "{error}"
        );
    }
}

#[test]
fn an_invisible_character_is_pointed_out() {
    for word in ["ttl =", "SELECT"] {
        let text = MINIMAL.replace(&format!("{word} "), &format!("{word}\u{a0}"));
        let error = parse(&text).unwrap_err();
        assert!(error.to_string().contains("no-break"), "{error}");
    }
}

#[test]
fn a_mapping_needs_a_database_and_a_pattern_of_its_own() {
    let mapping = &MINIMAL[MINIMAL.find("[[mapping]]").unwrap()..];
    let alone = parse(&format!("redis.url = 'redis://a'\n{mapping}")).unwrap_err();
    assert!(
        alone
            .to_string()
            .contains(":2: mapping: a mapping needs a database")
    );
    let twice = parse(&format!("{MINIMAL}{mapping}")).unwrap_err();
    assert!(twice.to_string().contains(":13: mapping.key"), "{twice}");
}

#[test]
fn every_mistake_is_reported_once() {
    let text = "workers = 0
        [redis]
        url = 'redis://:${UNSET}@a'
        timout = '1s'
        [mysql]
        url = 'postgres://a@b'
        [[mapping]]
        sql = 'SELECT 1'
        [[mapping]]
        key = 'a:<id>'
        ttl = 60
        sql = 'SELECT v FROM t WHERE id = :di'
        [[mapping]]
        key = 'b'
        slq = 'SELECT 1'
        ttl = '1h'
        params.a.mni = 1";
    let lines = |text| {
        let mistakes = parse(text).unwrap_err().0;
        let line = |it: &String| it.split(':').nth(1).unwrap().parse::<u32>().unwrap();
        Vec::from_iter(mistakes.iter().map(line))
    };
    assert_eq!(lines(text), [1, 3, 4, 6, 7, 11, 12, 15, 17]);
    assert_eq!(lines("a = b c\n[redis]\nurl = 'a\ntimeout = 1s"), [1, 3, 4]);
}

#[test]
fn a_table_may_have_the_name_of_a_setting() {
    let config = parse(&format!(
        "{MINIMAL}\n[[mapping]]\nkey = 'p:<id>'\nttl = '1h'\nsql = 'SELECT a FROM t WHERE id = :id'\n\
         changes.level = \"SELECT id FROM Players WHERE kind = 'VIP' AND rank_id = :id\""
    ));
    let changes = format!(
        "{:?}",
        config.unwrap().mappings.named(b"p:<id>").unwrap().changes()
    );
    assert!(
        changes.contains("Players") && changes.contains("VIP"),
        "{changes}"
    );
}
