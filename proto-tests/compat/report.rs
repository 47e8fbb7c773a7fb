//! The suite's results, as a Markdown table.

/// Replies, counted over both protocols.
#[derive(Default)]
pub struct Tally {
    pub same: usize,
    /// Intended differences.
    pub listed: usize,
    pub faults: Vec<String>,
}

pub struct Report {
    backend: &'static str,
    pub families: Vec<(String, Tally)>,
}

impl Report {
    pub fn new(backend: &'static str) -> Self {
        let families = Vec::new();
        Self { backend, families }
    }

    pub fn faults(&self) -> Vec<String> {
        let faults = self.families.iter().flat_map(|(_, tally)| &tally.faults);
        faults
            .map(|fault| format!("{}, {fault}", self.backend))
            .collect()
    }

    fn columns(&self) -> [Vec<String>; 3] {
        let column = |heading: String, count: fn(&Tally) -> usize| {
            let mut counts = Vec::from_iter(self.families.iter().map(|(_, tally)| count(tally)));
            counts.push(counts.iter().sum());
            [heading]
                .into_iter()
                .chain(counts.iter().map(usize::to_string))
                .collect()
        };
        [
            column(format!("{}: same", self.backend), |tally| tally.same),
            column("listed".into(), |tally| tally.listed),
            column("wrong".into(), |tally| tally.faults.len()),
        ]
    }
}

/// Prints the reports side by side, and fails the test if any has a fault.
#[track_caller]
pub fn conclude(reports: &[Report]) {
    let names = reports[0].families.iter().map(|(name, _)| name.as_str());
    let names = Vec::from_iter(["Family"].into_iter().chain(names).chain(["Total"]));
    let name_width = names.iter().map(|name| name.len()).max().unwrap_or(0);
    let columns = Vec::from_iter(reports.iter().flat_map(Report::columns));
    for (row, name) in names.iter().enumerate() {
        let cells = columns
            .iter()
            .map(|cells| format!(" {:>1$} |", cells[row], cells[0].len()));
        println!("| {name:name_width$} |{}", String::from_iter(cells));
        if row == 0 {
            let rules = columns
                .iter()
                .map(|cells| format!(" {:->1$} |", ':', cells[0].len()));
            println!("| {:-<name_width$} |{}", "", String::from_iter(rules));
        }
    }
    let faults = Vec::from_iter(reports.iter().flat_map(Report::faults));
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
