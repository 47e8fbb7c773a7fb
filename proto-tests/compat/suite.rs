//! Plays each case against a plain Redis and then against Levee, and judges the replies.

use std::collections::BTreeSet;
use std::iter::repeat_with;

use anyhow::{Context, Result, ensure};

use super::compare::Answer;
use super::player::Player;
use super::report::{Report, Tally};
use super::script::{Action, Case, Condition, Family, Step};
use super::server::Server;
use super::words::{self, Variables};

pub struct Suite {
    /// Every key and channel outside the `[sandbox]` cases starts with this.
    pub prefix: String,
    redis: Server,
    levee: Server,
    cluster: bool,
    sandbox: bool,
    commands: BTreeSet<String>,
    variables: Variables,
}

#[derive(Clone, Copy, Debug)]
struct Style {
    protocol: u8,
    pipelined: bool,
}

impl Suite {
    /// For servers that are somebody's own: it leaves out the `[sandbox]` cases.
    pub fn new(redis_url: &str, levee_url: &str) -> Result<Self> {
        let (redis, levee) = (Server::at(redis_url)?, Server::at(levee_url)?);
        ensure!(
            !redis.is_cluster()?,
            "the Redis to compare with must not be a Cluster"
        );
        let mut variables = Variables::new();
        variables.set("port", levee.address.port().to_string());
        let random = String::from_iter(repeat_with(fastrand::lowercase).take(12));
        Ok(Self {
            prefix: format!("levee-compat-{random}"),
            cluster: levee.is_cluster()?,
            sandbox: false,
            commands: redis.commands()?,
            redis,
            levee,
            variables,
        })
    }

    /// Allows every case. Commands that name another server get the Redis at `spare_port`.
    pub fn in_sandbox(mut self, spare_port: u16) -> Self {
        self.variables.set("spare_port", spare_port.to_string());
        self.sandbox = true;
        self
    }

    pub fn run(&self, families: &[Family]) -> Report {
        let mut report = Report::new(if self.cluster { "Cluster" } else { "One node" });
        let mut variables = self.variables.clone();
        let mut plays = 0..;
        for family in families {
            let mut tally = Tally::default();
            for case in &family.cases {
                for (style, play) in self.styles(case).zip(&mut plays) {
                    // Levee may still hold the last play's subscriptions for a moment.
                    variables.set("prefix", format!("{}-{play}", self.prefix));
                    let faults = self.judge(case, style, &variables, &mut tally);
                    let faults = faults.unwrap_or_else(|cause| vec![format!("{cause:#}")]);
                    let place = format!("{}.redis, \"{}\", {style:?}", family.name, case.title);
                    tally
                        .faults
                        .extend(faults.iter().map(|fault| format!("{place}: {fault}")));
                }
            }
            report.families.push((family.name.clone(), tally));
        }
        report
    }

    /// The server's commands that no case sends here.
    pub fn uncovered(&self, families: &[Family]) -> Vec<&String> {
        let cases = families.iter().flat_map(|family| &family.cases);
        let played = cases.filter(|case| self.styles(case).next().is_some());
        let sent = BTreeSet::from_iter(played.flat_map(|case| &case.steps).flat_map(Step::names));
        self.commands
            .iter()
            .filter(|&name| !sent.contains(name))
            .collect()
    }

    fn styles(&self, case: &Case) -> impl Iterator<Item = Style> {
        let all = [2, 3].map(|protocol| {
            [false, true].map(|pipelined| Style {
                protocol,
                pipelined,
            })
        });
        all.into_iter().flatten().filter(move |style| {
            let holds = |condition: &Condition| match condition {
                Condition::Sandbox => self.sandbox,
                Condition::Cluster(cluster) => *cluster == self.cluster,
                Condition::Protocol(protocol) => *protocol == style.protocol,
                Condition::StepByStep => !style.pipelined,
                Condition::Needs(command) => self.commands.contains(command),
            };
            case.conditions.iter().all(holds) && (!style.pipelined || case.can_be_pipelined())
        })
    }

    /// The reply that Levee is meant to give instead of Redis's, if any.
    fn intended<'a>(&self, step: &'a Step) -> Option<&'a [u8]> {
        let difference = step.difference.as_ref()?;
        let applies = (self.cluster || !difference.cluster_only) && self.knows(step);
        applies.then_some(&difference.pattern)
    }

    fn knows(&self, step: &Step) -> bool {
        let names = Vec::from_iter(step.names());
        let container = format!("{} ", names[0]);
        let has_subcommands = self
            .commands
            .iter()
            .any(|name| name.starts_with(&container));
        let name = if has_subcommands {
            names.last()
        } else {
            names.first()
        };
        name.is_some_and(|name| self.commands.contains(name))
    }

    /// Where Levee is meant to differ it must change nothing, so Redis is told to do nothing.
    fn step_for_redis(&self, step: &Step) -> Option<Step> {
        self.intended(step)?;
        let mut stand_in = Step {
            connection: step.connection,
            ..Step::default()
        };
        if step.words() == [b"EXEC"] {
            stand_in.action = Action::Command(vec!["DISCARD".into()]);
            stand_in.replies = 1;
        }
        Some(stand_in)
    }

    /// Counts the steps that pass, and describes the others.
    fn judge(
        &self,
        case: &Case,
        style: Style,
        variables: &Variables,
        tally: &mut Tally,
    ) -> Result<Vec<String>> {
        let stand_ins = Vec::from_iter(case.steps.iter().map(|step| self.step_for_redis(step)));
        let for_redis = stand_ins.iter().zip(&case.steps);
        let for_redis = for_redis.map(|(stand_in, step)| stand_in.as_ref().unwrap_or(step));
        let record = |server, steps: Vec<&Step>| {
            let mut player = Player::new(server, style.protocol, variables.clone());
            let recording = Recording::make(&mut player, &steps, style, |step| {
                self.intended(step).or(step.like.as_deref())
            });
            player.clean_up(&case.steps).and(recording)
        };
        let redis = record(&self.redis, for_redis.collect()).context("Redis")?;
        let levee = record(&self.levee, case.steps.iter().collect()).context("Levee")?;

        let mut faults = [redis.mismatches, levee.mismatches].concat();
        for ((step, redis), levee) in case.steps.iter().zip(redis.answers).zip(levee.answers) {
            let agree = |(redis, levee)| step.comparison.accepts(redis, levee);
            if self.intended(step).is_some() {
                tally.listed += levee.len();
            } else if redis.iter().zip(&levee).all(agree) {
                tally.same += levee.len();
            } else {
                faults.push(format!(
                    "{}\n  Redis: {redis:?}\n  Levee: {levee:?}",
                    describe(step)
                ));
            }
        }
        if redis.ending != levee.ending {
            let (redis, levee) = (redis.ending, levee.ending);
            faults.push(format!(
                "at the end\n  Redis: {redis:?}\n  Levee: {levee:?}"
            ));
        }
        Ok(faults)
    }
}

/// What one server did in one case.
#[derive(Default)]
struct Recording {
    answers: Vec<Vec<Answer>>,
    /// Replies that do not match the script's pattern.
    mismatches: Vec<String>,
    ending: Vec<Answer>,
}

impl Recording {
    fn make(
        player: &mut Player,
        steps: &[&Step],
        style: Style,
        pattern_of: impl Fn(&Step) -> Option<&[u8]>,
    ) -> Result<Self> {
        let mut recording = Self::default();
        for batch in steps.chunks(if style.pipelined { usize::MAX } else { 1 }) {
            batch.iter().try_for_each(|step| player.send(step))?;
            for step in batch {
                let answers = player.receive(step).with_context(|| describe(step))?;
                if let Some(pattern) = pattern_of(step)
                    && !answers.iter().all(|answer| player.matches(answer, pattern))
                {
                    let (step, pattern) = (describe(step), words::text(pattern));
                    let mismatch = format!("{step}\n  Wanted: {pattern:?}\n  Got: {answers:?}");
                    recording.mismatches.push(mismatch);
                }
                recording.answers.push(answers);
            }
        }
        recording.ending = player.finish()?;
        Ok(recording)
    }
}

fn describe(step: &Step) -> String {
    format!("line {}: {}", step.line, step.source)
}
