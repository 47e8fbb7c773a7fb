//! The commands that do one job and exit, run in an empty folder.

mod binlog;
mod check;
mod explain;
mod init;
mod warm;

use std::process::Command;

use serde_json::Value as Json;

use crate::support::*;

struct Shell {
    folder: Folder,
}

struct Output {
    succeeded: bool,
    stdout: String,
    /// With stderr after it.
    all: String,
}

impl Shell {
    fn new() -> Self {
        let folder = Folder::new().unwrap();
        Self { folder }
    }

    fn with_config(config: &str) -> Self {
        let shell = Self::new();
        shell.folder.write("levee.toml", config).unwrap();
        shell
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(LEVEE);
        command.args(arguments).current_dir(self.folder.path());
        command.env("RUST_BACKTRACE", "0");
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }
}

impl Output {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Self {
            succeeded: output.status.success(),
            all: format!("{stdout}{}", String::from_utf8_lossy(&output.stderr)),
            stdout,
        }
    }

    #[track_caller]
    fn passes(self) -> Self {
        assert!(self.succeeded, "{}", self.all);
        self
    }

    #[track_caller]
    fn fails(self) -> Self {
        assert!(!self.succeeded, "{}", self.all);
        self
    }

    #[track_caller]
    fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.all.contains(text), "no {text:?} in:\n{}", self.all);
        }
        self
    }

    #[track_caller]
    fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// `rest` continues the `[mysql]` section.
fn config(redis_url: &str, mysql_url: &str, rest: &str) -> String {
    format!("[redis]\nurl = {redis_url:?}\n[mysql]\nurl = {mysql_url:?}\n{rest}")
}

fn mapping(key: &str, sql: &str) -> String {
    format!("[[mapping]]\nkey = {key:?}\nsql = {sql:?}\nttl = '1h'\n")
}

#[test]
fn bash_completes_commands_and_options() {
    let script = Shell::new().run(&["completions", "bash"]).passes().stdout;
    let complete =
        "COMP_WORDS=(levee check --off); COMP_CWORD=2; _levee levee --off check; echo $COMPREPLY";
    let mut bash = Command::new("bash");
    bash.arg("-c").arg(format!("{script}\n{complete}"));
    assert_eq!(Output::of(&mut bash).stdout, "--offline\n");
}
