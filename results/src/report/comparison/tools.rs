//! A comparison for programs: JUnit, Bencher, github-action-benchmark and CSV.

use askama::Template;
use linerate_metrics::units::{figure, printable};
use serde_json::{Map, Value, json};

use crate::analysis::compare::{Comparison, Judgement, Row};
use crate::analysis::metric::{Spread, labelled_unit, slug};
use crate::report::csv::{self, number};

/// Bencher refuses a longer name.
const BENCHER_NAME_BYTES_MAX: usize = 1024;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Junit<'a> {
    name: String,
    cases: Vec<TestCase<'a>>,
    notes: String,
}

struct TestCase<'a> {
    name: &'a str,
    /// `failure` or `skipped`, unless it passed.
    element: Option<&'static str>,
    message: String,
}

impl Junit<'_> {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.element == Some(element)).count()
    }
}

impl Row {
    fn new_spread(&self) -> Spread {
        Spread::of(self.values.new.iter().flatten().copied()).expect("a row has values")
    }
}

impl Comparison {
    pub(super) fn junit(&self) -> String {
        let whole_run = TestCase {
            name: "the run",
            element: self.fault.as_ref().map(|_| "failure"),
            message: printable(self.fault.as_deref().unwrap_or("it passed")),
        };
        let metrics = self.rows.iter().map(|row| {
            let [_, base, new, change, word] = self.cells(row);
            let mut message = format!("{word}: from {base} to {new}, {change}");
            let element = match row.judgement {
                Judgement::Worse if row.decides => Some("failure"),
                Judgement::Inconclusive if row.decides => {
                    message += &format!(". {}", self.advice().unwrap_or_default());
                    Some("skipped")
                }
                _ => None,
            };
            TestCase { name: &row.name, element, message }
        });
        let suite = Junit {
            name: printable(&self.name),
            cases: [whole_run].into_iter().chain(metrics).collect(),
            notes: self.notes().join("\n"),
        };
        suite.render().expect("writing to a string cannot fail")
    }

    pub(super) fn bencher_v0(&self) -> String {
        format!("{:#}", json!({self.bencher_name(): self.bencher_measures()}))
    }

    pub(super) fn bencher_v1(&self) -> String {
        format!("{:#}", json!({self.bencher_name(): [{"measures": self.bencher_measures()}]}))
    }

    fn bencher_name(&self) -> &str {
        match &self.name[..self.name.floor_char_boundary(BENCHER_NAME_BYTES_MAX)] {
            "" => "linerate",
            name => name,
        }
    }

    fn bencher_measures(&self) -> Map<String, Value> {
        Map::from_iter(self.rows.iter().map(|row| {
            let Spread { lowest, median, highest } = row.new_spread();
            let measure = json!({"value": median, "lower_value": lowest, "upper_value": highest});
            (slug(&row.name).replace('.', "-"), measure)
        }))
    }

    /// github-action-benchmark takes metrics of only one direction in each file.
    pub(super) fn github(&self, is_wanted: fn(&Row) -> bool) -> String {
        let rows = self.rows.iter().filter(|row| is_wanted(row));
        let notes = self.notes();
        let entries = rows.map(|row| {
            let Spread { lowest, median, highest } = row.new_spread();
            json!({
                "name": format!("{}: {}", self.name, row.name),
                "unit": row.unit,
                "value": median,
                "range": format!("± {}", figure((highest - lowest) / 2.0)),
                "extra": notes.join("\n"),
            })
        });
        format!("{:#}", Value::from_iter(entries))
    }

    /// A line for each metric, side and trial.
    pub(super) fn csv(&self) -> String {
        let lines = self.rows.iter().flat_map(|row| {
            self.runs.iter().zip(row.values.iter()).flat_map(move |(run, values)| {
                (1..).zip(values).map(move |(trial, value): (usize, _)| {
                    vec![
                        slug(&row.name),
                        labelled_unit(row.unit).to_owned(),
                        row.judgement.word().to_owned(),
                        run.side.to_owned(),
                        csv::text(&run.label),
                        trial.to_string(),
                        number(*value),
                    ]
                })
            })
        });
        csv::table(&["metric", "unit", "judgement", "side", "run", "trial", "value"], lines)
    }
}
